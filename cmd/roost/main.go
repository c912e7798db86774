// Roost is a SQL cluster for data lakes, served over Arrow Flight SQL.
package main

import "github.com/roost-sql/roost/command"

func main() { command.Main() }
