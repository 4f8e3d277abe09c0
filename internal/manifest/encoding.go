package manifest

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\ufeff"

// toText returns data as UTF-8 with line feeds and no byte order marks. It does
// not change data.
func toText(data []byte) ([]byte, error) {
	if enc, unit := wideEncoding(data); enc != nil {
		if len(data)%unit != 0 {
			return nil, errorAt(0, "the file starts as UTF-%d but does not end on a whole character; save it as UTF-8", unit*8)
		}
		var err error
		if data, err = enc.NewDecoder().Bytes(data); err != nil {
			return nil, errorAt(0, "the file is not valid UTF-%d; save it as UTF-8", unit*8)
		}
	}
	data = bytes.TrimLeft(data, byteOrderMark)
	// Files that were joined end to end have a mark at the start of each.
	for _, from := range []string{"\r\n", "\r", "\n" + byteOrderMark} {
		if bytes.Contains(data, []byte(from)) {
			data = bytes.ReplaceAll(data, []byte(from), []byte("\n"))
		}
	}
	return data, checkText(data)
}

// wideEncoding recognises UTF-16 and UTF-32 by the byte order mark or, without
// one, by the zero bytes of a first character in ASCII.
func wideEncoding(data []byte) (enc encoding.Encoding, unit int) {
	if len(data) < 2 {
		return nil, 1
	}
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\x00\x00\xfe\xff"), starts("\x00\x00\x00") && !starts("\x00\x00\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case starts("\xff\xfe\x00\x00"), data[0] != 0 && bytes.HasPrefix(data[1:], []byte{0, 0, 0}):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case starts("\xfe\xff"), data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), 2
	case starts("\xff\xfe"), data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), 2
	}
	return nil, 1
}

// checkText finds what the YAML parser would refuse without giving a line.
func checkText(text []byte) error {
	if bytes.HasPrefix(text, []byte("\x1f\x8b")) || bytes.HasPrefix(text, []byte("PK\x03\x04")) {
		return errorAt(0, "the file is compressed; unpack it first")
	}
	for i, line := 0, 1; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[i:])
		}
		switch {
		case r == '\n':
			line++
		case r == utf8.RuneError && size == 1:
			return errorAt(line, "byte %#x is not UTF-8; save the file in that encoding", text[i])
		case r < ' ' && r != '\t':
			return errorAt(line, "control character %U is not allowed; remove it, or save the output again without colour", r)
		}
		i += size
	}
	return nil
}
