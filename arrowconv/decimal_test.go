package arrowconv

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"cassbridge/cql"
)

func tenTo(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func TestRescalingAgreesWithBigIntegers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		unscaled := big.NewInt(random.Int64() >> random.IntN(63))
		unscaled.Mul(unscaled, big.NewInt(int64(random.Uint64())>>random.IntN(64)))
		unscaled.Mul(unscaled, tenTo(random.IntN(25)))
		scale := random.IntN(50) - 5
		to := &arrow.Decimal128Type{Precision: 1 + random.Int32N(maxPrecision)}
		to.Scale = random.Int32N(to.Precision + 1)

		want, remainder := new(big.Int).Mul(unscaled, tenTo(int(to.Scale)+5)), new(big.Int)
		want.QuoRem(want, tenTo(scale+5), remainder)
		fits := remainder.Sign() == 0 && want.CmpAbs(tenTo(int(to.Precision))) < 0

		got, err := appendDecimal128(nil, cql.AppendBigInteger(nil, unscaled), int64(scale), to)
		if fits != (err == nil) {
			t.Fatalf("%vE%d as %s: it fits is %t, and the error is %v", unscaled, -scale, to, fits, err)
		}
		if fits && arrow.Decimal128Traits.CastFromBytes(got)[0].BigInt().Cmp(want) != 0 {
			t.Fatalf("%vE%d as %s gave %x, want %v", unscaled, -scale, to, got, want)
		}
	}
}

func TestOnlyADumpsDefaultScaleLosesItsZeros(t *testing.T) {
	column := &cql.Column{Name: "v", Type: &cql.Type{Kind: cql.Decimal}}
	for _, c := range []struct {
		setting, value string
		dumped         bool
		want           string
	}{
		{"38,18", "1.50", true, "1.5"},
		{"38,18", "-1200", true, "-1200"},
		{"38,18", "0.00", true, "0"},
		{"38,18", "-1E-18", true, "-1E-18"},
		{"38,18", "99999999999999999999.99999999999999999", true, "99999999999999999999.99999999999999999"},
		{"18,2", "1.5", true, "1.50"},
		{"38,18", "1.5", false, "1.500000000000000000"},
	} {
		options, err := ParseDecimal(c.setting)
		if err != nil {
			t.Fatal(err)
		}
		value, err := ParseLiteral(column.Type, c.value)
		if err != nil {
			t.Fatal(err)
		}
		builder := options.NewBuilder([]*cql.Column{column})
		if err := builder.Append([][]byte{value}); err != nil {
			t.Fatal(err)
		}
		err = builder.Flush(func(batch arrow.RecordBatch) (err error) {
			spelling := &Spelling{Dumped: c.dumped}
			value, err = spelling.NewConverter(batch.Schema().Field(0), batch.Column(0), column.Type)([]byte{}, 0)
			return err
		})
		if got := outcome(column.Type, value, err); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestDecimalSettingsChooseEachColumnsType(t *testing.T) {
	columns := []*cql.Column{
		{Name: "k", Type: typeOf(t, "decimal"), Role: cql.PartitionKey},
		{Name: "total", Type: typeOf(t, "decimal"), Role: cql.Regular},
		{Name: "Big, n", Type: typeOf(t, "varint"), Role: cql.Regular},
		{Name: "rates", Type: typeOf(t, "list<decimal>"), Role: cql.Regular},
	}
	for _, c := range []struct {
		target         Target
		settings, want string
	}{
		{Stream, "", "utf8 38,18 38,0 38,18"},
		{TypedFile, "", "utf8 38,18 38,0 38,18"},
		{TextFile, "", "binary utf8 utf8 utf8"},
		{"", "", "utf8 utf8 utf8 utf8"},
		{Stream, "String", "utf8 utf8 utf8 utf8"},
		{Stream, "10, 2", "utf8 10,2 10,0 10,2"},
		{Stream, "TOTAL=18,2", "utf8 18,2 38,0 38,18"},
		{Stream, `total=18,2,"Big, n"=string,20,4`, "utf8 18,2 utf8 20,4"},
		{Stream, "string; rates = 5,1", "utf8 utf8 utf8 5,1"},
		{Stream, "string 9,3 total=5,1 total=string", "utf8 utf8 9,0 9,3"},
		{Stream, "k=10,2", "!different partition keys"},
		{Stream, "totl=10,2", `!unknown column "totl"`},
	} {
		options, err := ParseDecimal(c.settings)
		if err != nil {
			t.Fatal(err)
		}
		options.Target = c.target
		options, err = options.Resolve(columns)
		got := fmt.Sprint("!", err)
		if err == nil {
			got = leafTypes(options.Schema(columns))
		}
		if !matches(got, c.want) {
			t.Errorf("%q for %q gave %s, want %s", c.settings, c.target, got, c.want)
		}
	}
}

func leafTypes(schema *arrow.Schema) string {
	var names []string
	for _, field := range schema.Fields() {
		leaf := field.Type
		if list, ok := leaf.(*arrow.ListType); ok {
			leaf = list.Elem()
		}
		name := leaf.Name()
		if decimal, ok := leaf.(*arrow.Decimal128Type); ok {
			name = fmt.Sprintf("%d,%d", decimal.Precision, decimal.Scale)
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func BenchmarkDecimals(b *testing.B) {
	columns := []*cql.Column{{Name: "v", Type: &cql.Type{Kind: cql.Decimal}}}
	row := [][]byte{cql.AppendBigInteger(binary.BigEndian.AppendUint32(nil, 2), big.NewInt(199_994))}
	for _, setting := range []string{"string", "38,18"} {
		b.Run(setting, func(b *testing.B) {
			options, _ := ParseDecimal(setting)
			builder := options.NewBuilder(columns)
			for b.Loop() {
				if err := builder.Append(row); err != nil {
					b.Fatal(err)
				}
				if builder.Rows() == 4096 {
					_ = builder.Flush(func(arrow.RecordBatch) error { return nil })
				}
			}
		})
	}
}
