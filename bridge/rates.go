package bridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cassbridge/cql"
	"cassbridge/internal/throttle"
	"cassbridge/sidecar"
)

// Rates cap a job's bytes a second to and from each datacenter. The empty name stands for each that has none of its own.
type Rates map[string]int64

// parseRates reads sizes with commas between, each with or without "DATACENTER=" before it.
func parseRates(text string) (Rates, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	rates := Rates{}
	for part := range strings.SplitSeq(text, ",") {
		at := strings.LastIndexByte(part, '=')
		datacenter := strings.TrimSpace(part[:max(at, 0)])
		rate, err := ParseRate(part[at+1:])
		if err != nil {
			return nil, fmt.Errorf("dc-rate: %w", err)
		} else if rates[datacenter] != 0 || rate == 0 {
			return nil, fmt.Errorf("dc-rate: write %.200q as 50MiB, or as east=50MiB,west=10MiB", text)
		}
		rates[datacenter] = rate
	}
	return rates, nil
}

// ParseRate reads bytes a second, as a size with or without "/s". It gives zero for "0", which is no limit.
func ParseRate(text string) (int64, error) {
	if text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/s"); text == "0" {
		return 0, nil
	}
	rate, err := ParseSize(text)
	if err == nil && rate < sidecar.MinRate {
		err = fmt.Errorf("%.100q is below the least rate, 1MiB", text)
	}
	return rate, err
}

// check finds a misspelt name, which would leave its datacenter with no cap.
func (r Rates) check(datacenters []string) error {
	for name := range r {
		if name != "" && !slices.Contains(datacenters, name) {
			return fmt.Errorf("dc-rate: %w datacenter %.200q; the cluster has %q", cql.ErrNotFound, name, datacenters)
		}
	}
	return nil
}

type paceKey struct {
	job, datacenter string
	rate            int64
}

// paced makes all of a job's transfers through this bridge share its rates.
func (b *Bridge) paced(ctx context.Context, job string, rates Rates) context.Context {
	if len(rates) == 0 {
		return ctx
	}
	return sidecar.Paced(ctx, func(node string) *throttle.Rate {
		datacenter, _ := b.members.datacenterOf(node)
		key := paceKey{job, datacenter, cmp.Or(rates[datacenter], rates[""])}
		pace, _ := b.paces.get(key, func() (*throttle.Rate, error) { return throttle.New(key.rate), nil })
		return pace
	})
}
