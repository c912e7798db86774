// Package cache holds Roost's caches and decides what goes in them. It knows
// nothing of SQL or Flight: to it a segment is a file that someone else writes
// and reads.
//
// Nothing here is ever invalidated. A key holds the version of what it was made
// from, so a changed source simply misses, and the old entry ages out. A cache
// that is full, damaged or gone costs time and nothing else.
package cache
