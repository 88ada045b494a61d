package recordwriter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"cassbridge/cql"
)

// cellTimes reads the columns writetime(x) and ttl(x), which a dump can have for each column and for the row's key.
type cellTimes struct {
	// regular ends with the key's.
	static, regular []timedColumn
	// bound is set if the batch has any that count.
	bound, hasWriteTimes, everBound bool
	// age is the seconds since the batch was dumped.
	age int64
}

type timedColumn struct {
	// value is nil for the row's key.
	value          *field
	writeTime, ttl field

	// stamps has one for each of the value's cells. The tag is unset where the row's stamp holds.
	tag    uint64
	stamps []byte
}

func (c *cellTimes) prepare(in *Input) {
	table := in.writer.options.Table
	timed := func(value *field, times []*cql.Column) (t timedColumn) {
		if t.value = value; len(times) > 0 {
			t.writeTime, t.ttl = field{name: times[0].Name, t: times[0].Type}, field{name: times[1].Name, t: times[1].Type}
		}
		return t
	}
	byColumn := map[*cql.Column][]*cql.Column{}
	for _, column := range table.Times {
		byColumn[column.Of] = append(byColumn[column.Of], column)
	}
	for i, column := range table.Static {
		c.static = append(c.static, timed(&in.static[i], byColumn[column]))
	}
	for i, column := range table.Regular {
		c.regular = append(c.regular, timed(&in.regular[i], byColumn[column]))
	}
	key := timed(nil, table.KeyTimes)
	if c.regular = append(c.regular, key); table.Schema.Compact == cql.Dense && len(table.KeyTimes) > 0 {
		c.regular[0].writeTime, c.regular[0].ttl = key.writeTime, key.ttl
	}
}

// bind leaves out what the options override.
func (c *cellTimes) bind(o Options, dumped time.Time, bind func(*field)) {
	if c.bound, c.hasWriteTimes, c.age = false, false, 0; !dumped.IsZero() {
		c.age = max(o.Clock.Unix()-dumped.Unix(), 0)
	}
	for _, columns := range [][]timedColumn{c.static, c.regular} {
		for i := range columns {
			t := &columns[i]
			if o.Timestamp == (Setting{}) {
				bind(&t.writeTime)
			}
			if o.TTL == (Setting{}) {
				bind(&t.ttl)
			}
			c.hasWriteTimes = c.hasWriteTimes || t.writeTime.convert != nil
			c.bound = c.bound || c.hasWriteTimes || t.ttl.convert != nil
		}
	}
	c.everBound = c.everBound || c.bound
}

func (in *Input) readCellTimes(row int, s stamp) (blamed string, err error) {
	for _, columns := range [...][]timedColumn{in.times.static, in.times.regular} {
		for i := range columns {
			t := &columns[i]
			for _, f := range [...]*field{&t.writeTime, &t.ttl} {
				if err := in.read(f, row); err != nil {
					return f.name, err
				}
			}
			if blamed, err := in.stampCells(t, s); err != nil {
				return blamed, err
			}
		}
	}
	return "", nil
}

func (in *Input) stampCells(t *timedColumn, row stamp) (blamed string, err error) {
	t.tag, t.stamps = unsetTag, t.stamps[:0]
	isUnwritten := t.writeTime.convert != nil && t.writeTime.value == nil
	switch {
	case t.writeTime.convert == nil && t.ttl.convert == nil:
		return "", nil
	case t.value == nil && isUnwritten:
		t.tag = nullTag
		return "", nil
	case t.value != nil && t.value.tag < valueTag:
		if isUnwritten || t.value.t.MultiCell && t.writeTime.value != nil { // The time of its deletion, if it had one, is not known.
			t.value.tag = unsetTag
		}
		if t.writeTime.value == nil || t.value.t.MultiCell {
			return "", nil
		}
	}
	if t.value != nil && t.value.t.MultiCell {
		blamed, err = in.stampElements(t, row)
	} else {
		blamed, err = in.addStamp(t, row, t.writeTime.value, t.ttl.value)
	}
	t.tag = valueTag + uint64(len(t.stamps))
	return blamed, err
}

// stampElements takes lists with a place for each element, and for each field of a user type.
func (in *Input) stampElements(t *timedColumn, row stamp) (blamed string, err error) {
	whole := t.value.t
	parts := whole.Elements(t.value.value)
	count := parts.Len
	if whole.Kind == cql.Map {
		count /= 2
	}
	var lists [2]cql.Elements
	for i, f := range [...]*field{&t.writeTime, &t.ttl} {
		if f.value == nil {
			continue
		} else if lists[i] = f.t.Elements(f.value); lists[i].Len != count && whole.Kind != cql.UserType {
			return f.name, fmt.Errorf("there are %d for the %d elements of %s", lists[i].Len, count, cql.Quote(t.value.name))
		}
	}
	for place := 0; place < count && err == nil; place++ {
		var times [2][]byte
		for i := range lists {
			if place < lists[i].Len {
				times[i] = lists[i].Next()
			}
		}
		if whole.Kind != cql.UserType || parts.Next() != nil {
			blamed, err = in.addStamp(t, row, times[0], times[1])
		}
	}
	return blamed, err
}

func (in *Input) addStamp(t *timedColumn, s stamp, writeTime, ttl []byte) (blamed string, err error) {
	if len(writeTime) > 0 {
		s.timestamp = int64(binary.BigEndian.Uint64(writeTime))
	}
	if t.ttl.convert != nil {
		s.ttl = 0
	}
	if len(ttl) > 0 {
		given := int64(int32(binary.BigEndian.Uint32(ttl)))
		if s.ttl = given - in.times.age; given < 0 {
			return t.ttl.name, errors.New("a TTL cannot be negative")
		} else if s.ttl <= 0 && given > 0 {
			s.ttl = expired
		} else if given == 0 {
			s.ttl = 0
		} else if err := in.writer.options.checkTTL(s.ttl); err != nil {
			return t.ttl.name, err
		}
	}
	if err := checkTimestamp(s.timestamp); err != nil {
		return t.writeTime.name, err
	}
	in.minTimestamp, in.maxTTL, t.stamps = min(in.minTimestamp, s.timestamp), max(in.maxTTL, s.ttl), s.appendTo(t.stamps)
	return "", nil
}

func (c *cellTimes) appendStamps(record []byte, columns []timedColumn) []byte {
	for i := 0; c.bound && i < len(columns); i++ {
		record = append(cql.AppendUnsignedVInt(record, columns[i].tag), columns[i].stamps...)
	}
	return record
}
