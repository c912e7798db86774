// Package release names this build of Roost.
package release

// Version is the release that this source tree will become.
const Version = "0.1.0"
