package recordwriter

import (
	"bytes"

	"cassbridge/cql"
)

// store turns the current row into records, and gives them to the sort.
func (in *Input) store(sequence uint64, s stamp, staticOnly bool) error {
	layout, options := in.writer.layout, &in.writer.options
	in.noteStamp(s)
	in.record = layout.appendStart(in.record[:0], in.keyBytes, sequence, s)
	start := len(in.record)

	// A partition's deletion comes before its rows, and needs the earliest of their write times.
	needsEarliest := options.ReplacePartitions && in.timestamp.name != ""
	if in.writer.hasDeletionsWindow() {
		in.record = append(in.record, headKind)
		for range in.static {
			in.record = append(in.record, unsetTag)
		}
		if err := in.addToWindow(deletionsWindow); err != nil {
			return err
		}
		needsEarliest = false
	}

	if len(in.static) > 0 || needsEarliest {
		in.record = appendValues(append(in.record[:start], headKind), in.static)
		in.record = in.times.appendStamps(in.record, in.times.static)
		if err := in.addHead(s); err != nil {
			return err
		}
	}
	if staticOnly {
		return nil
	}
	in.record = appendValues(append(in.record[:start], rowKind), in.clustering)
	in.record = appendValues(in.record, in.regular)
	in.record = in.times.appendStamps(in.record, in.times.regular)
	return in.add(in.times.regular, s)
}

// noteStamp keeps the extremes, which an SSTable's header needs before its first row.
func (in *Input) noteStamp(s stamp) {
	in.minTimestamp = min(in.minTimestamp, s.timestamp)
	in.maxTTL = max(in.maxTTL, s.ttl)
}

func appendValues(record []byte, fields []field) []byte {
	for i := range fields {
		record = append(cql.AppendUnsignedVInt(record, fields[i].tag), fields[i].value...)
	}
	return record
}

// addHead leaves out a head that repeats the last, as those of one partition mostly do.
func (in *Input) addHead(s stamp) error {
	contents := in.record[stampOffset:]
	if in.writer.layout.timeWindow != 0 {
		contents = contents[windowKeySize:]
	}
	if bytes.Equal(contents, in.lastHead) {
		return nil
	}
	in.lastHead = append(in.lastHead[:0], contents...)
	return in.add(in.times.static, s)
}

// add sorts the record, which has the values of some columns. Like Cassandra, it goes by the newest cell for the window.
func (in *Input) add(columns []timedColumn, s stamp) error {
	length := in.writer.layout.timeWindow
	if length == 0 {
		return in.buffer.Add(in.record)
	}
	return in.addToWindow(in.times.newestWrite(columns, s) / length)
}

func (in *Input) addToWindow(window int64) error {
	if err := in.windows.put(in.record, window); err != nil {
		return err
	}
	return in.buffer.Add(in.record)
}
