package recordreader

import (
	"errors"
	"sync/atomic"
	"testing"

	"cassbridge/internal/fixtures"
	"cassbridge/internal/panics"
)

// A panic in a goroutine that nobody recovers would end this test's process.
func TestAPanicInAnyReadIsTheCallersError(t *testing.T) {
	for _, name := range []string{"na", "bti"} {
		f, err := fixtures.Load(name)
		if err != nil {
			t.Fatal(err)
		}
		splits := deal([]int64{-1 << 62, 0, 1 << 62}, 2)
		for n := int64(1); ; n++ {
			var reads atomic.Int64
			for _, file := range f.Files {
				file.BeforeRead = func(int) error {
					if reads.Add(1) == n {
						panic("an injected bug")
					}
					return nil
				}
			}
			err := panics.Catch(func() error {
				_, err := readAll(t.Context(), f, splits...)
				return err
			})
			if reads.Load() < n {
				break
			}
			if _, ok := errors.AsType[*panics.Error](err); !ok {
				t.Fatalf("%s, read %d: %v", name, n, err)
			}
		}
	}
}
