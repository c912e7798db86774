package sqltext

import "fmt"

// Decimal reads a type as the kernel spells it. It gives zeros for one that is not a DECIMAL.
func Decimal(kernelType string) (precision, scale int, ok bool) {
	_, err := fmt.Sscanf(kernelType, "DECIMAL(%d,%d)", &precision, &scale)
	return precision, scale, err == nil
}
