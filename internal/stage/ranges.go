package stage

// A Ranges is an expression that says which task a value belongs to, by a table
// that is sorted on a column of integers or dates, and divided by split.
//
// Each split stands for the values from its lowest up to the next split's lowest,
// and these belong to the task that reads it. So nearly all the table's rows are
// in their task already. The few that are not, at the end of a split, are strays.
type Ranges struct {
	Scan   *Scan
	Column int
	// Value is SQL.
	Value    string
	Question Question
}

// A Question is what a Ranges answers.
type Question int

const (
	// Owner is the number of the task that the value belongs to.
	Owner Question = iota
	// Owned is whether that is this task.
	Owned
	// Stray is whether a row of this task's splits belongs to another. The kernel
	// skips more row groups by it than by the opposite of Owned.
	Stray
	// Covered is whether one of this task's splits may hold the value. Several tasks' may.
	Covered
)
