package ss

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escape returns another process's text as one word that cannot control a terminal.
func escape(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsPrint(r) && r != ' ' && r != '\\' && r != utf8.RuneError {
			b.WriteRune(r)
		} else {
			for i := range size {
				fmt.Fprintf(&b, `\x%02x`, text[i])
			}
		}
		text = text[size:]
	}
	return b.String()
}
