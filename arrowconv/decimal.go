package arrowconv

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
)

// appendDecimal128 rescales unscaled × 10^-scale. It never rounds: a value that
// would lose a digit is an error.
func appendDecimal128(values, unscaled []byte, scale int64, to *arrow.Decimal128Type) ([]byte, error) {
	var scratch [40]byte
	digits := appendMagnitude(scratch[:0], unscaled)
	zeros := int64(to.Scale) - scale
	if string(digits) == "0" {
		zeros = 0
	}
	for zeros < 0 && digits[len(digits)-1] == '0' {
		digits, zeros = digits[:len(digits)-1], zeros+1
	}
	if zeros < 0 || int64(len(digits))+zeros > int64(to.Precision) {
		return values, fmt.Errorf("%.100s does not fit a decimal of precision %d and scale %d",
			appendDecimalText(nil, unscaled, scale), to.Precision, to.Scale)
	}
	var high, low uint64
	for i := range len(digits) + int(zeros) {
		var digit uint64
		if i < len(digits) {
			digit = uint64(digits[i] - '0')
		}
		overflow, product := bits.Mul64(low, 10)
		var carry uint64
		low, carry = bits.Add64(product, digit, 0)
		high = high*10 + overflow + carry
	}
	if unscaled[0] >= 0x80 {
		high, low = negate128(high, low)
	}
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(values, low), high), nil
}
