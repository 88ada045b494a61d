package hdfsin

import "bytes"

// readUsualRow reads a line as most programs write it, several times as fast as readRow, which stays the judge of
// all others. It reports whether the line is such: one valid object, with plain keys and no white space but blanks.
func (j *jsonBlock) readUsualRow(text []byte) bool {
	clear(j.row)
	separator := byte('{')
	for member := 0; ; member++ {
		rest, found := cutPunctuation(text, separator)
		if !found {
			return member > 0 && len(text) == 1 && text[0] == '}'
		}
		keySize := plainStringSize(rest)
		if keySize == 0 {
			return false
		}
		place, err := j.placeOf(rest[:keySize], member)
		if err != nil {
			return false
		}
		if rest, found = cutPunctuation(rest[keySize:], ':'); !found {
			return false
		}
		size := j.valueSize(rest)
		if size == 0 || place >= 0 && j.row[place] != nil {
			return false
		}
		if place >= 0 {
			j.row[place] = rest[:size]
		}
		text = rest[size:]
		separator = ','
	}
}

// cutPunctuation takes one byte from the start of text, and a blank after it.
func cutPunctuation(text []byte, want byte) (rest []byte, found bool) {
	if len(text) < 2 || text[0] != want {
		return text, false
	}
	if text[1] == ' ' {
		return text[2:], true
	}
	return text[1:], true
}

// valueSize is that of the JSON value at the very start of text, or zero.
func (j *jsonBlock) valueSize(text []byte) (size int) {
	if len(text) == 0 {
		return 0
	}
	switch text[0] {
	case '"':
		size = plainStringSize(text)
	case 'n':
		return prefixSize(text, "null")
	case 't':
		return prefixSize(text, "true")
	case 'f':
		return prefixSize(text, "false")
	case '[', '{':
	default:
		return plainNumberSize(text)
	}
	if size > 0 {
		return size
	}
	j.beginDecoding(text)
	value, err := j.decoder.ReadValue()
	if err != nil {
		return 0
	}
	return len(value)
}

func prefixSize(text []byte, prefix string) int {
	if bytes.HasPrefix(text, []byte(prefix)) {
		return len(prefix)
	}
	return 0
}

// plainStringSize is that of a string with no escapes at the start of text, with its quotes, or zero.
func plainStringSize(text []byte) int {
	if len(text) == 0 || text[0] != '"' {
		return 0
	}
	at := 1
	for ; at+wordSize <= len(text); at += wordSize {
		word := wordAt(text, at)
		controls := equalBytes(word&inEachByte(0xe0), 0)
		if found := equalBytes(word, inEachByte('"')) | equalBytes(word, inEachByte('\\')) | controls; found != 0 {
			at += firstOf(found)
			break
		}
	}
	for at < len(text) && text[at] != '"' && text[at] != '\\' && text[at] >= ' ' {
		at++
	}
	if at < len(text) && text[at] == '"' {
		return at + 1
	}
	return 0
}

// plainNumberSize is that of the number at the start of text, up to any exponent, or zero.
func plainNumberSize(text []byte) int {
	digitsEnd := func(at int) int {
		for at < len(text) && text[at]-'0' <= 9 {
			at++
		}
		return at
	}
	start := 0
	if text[0] == '-' {
		start = 1
	}
	end := digitsEnd(start)
	if end == start || text[start] == '0' && end > start+1 {
		return 0
	}
	if end+1 < len(text) && text[end] == '.' && text[end+1]-'0' <= 9 {
		return digitsEnd(end + 1)
	}
	return end
}
