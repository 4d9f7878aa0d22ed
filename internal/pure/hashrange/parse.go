// Copyright 2026 The knshard Authors
// SPDX-License-Identifier: Apache-2.0

package hashrange

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	example    = "shardRange(object.metadata.namespace, '0x0000000000000000', '0x8000000000000000')"
	maxNesting = 100
)

// Parse reads a shard selector: shardRange calls on one field, joined by ||.
// It is more lenient than the API server about spelling, and String gives the
// server's form. The server's own parser would link CEL into every adopter.
func Parse(text string) (Selector, error) {
	s, err := parse(text)
	if err != nil {
		return Selector{}, fmt.Errorf("invalid shard selector: %w", err)
	}
	return s, nil
}

func parse(text string) (Selector, error) {
	if n := utf8.RuneCountInString(text); n > MaxSelectorLength {
		return Selector{}, fmt.Errorf("it has %d characters, and the API server's length limit is %d", n, MaxSelectorLength)
	}
	p := &parser{text: text}
	if p.atEnd() {
		return Selector{}, errors.New("it is empty; write one such as " + example)
	}
	if err := p.alternatives(0); err != nil {
		return Selector{}, err
	}
	if !p.atEnd() {
		return Selector{}, p.errorf(p.pos, "expected || or the end; only shardRange calls joined by || are allowed")
	}
	s := Selector{Key: p.key, Ranges: NewSet(p.ranges...)}
	if n := len(s.String()); n > MaxSelectorLength {
		return Selector{}, fmt.Errorf("written out in full, its %d ranges take %d characters, and the API server's length limit is %d",
			len(s.Ranges), n, MaxSelectorLength)
	}
	return s, nil
}

type parser struct {
	text   string
	pos    int
	key    Key
	ranges []Range
}

func (p *parser) alternatives(depth int) error {
	for {
		if err := p.alternative(depth); err != nil {
			return err
		}
		if !p.accept("||") {
			return nil
		}
	}
}

func (p *parser) alternative(depth int) error {
	if !p.accept("(") {
		return p.call()
	}
	if depth == maxNesting {
		return p.errorf(p.pos-1, "parentheses nest more than %d deep", maxNesting)
	}
	if err := p.alternatives(depth + 1); err != nil {
		return err
	}
	return p.expect(")")
}

func (p *parser) call() error {
	if at, name := p.name(); name != "shardRange" {
		return p.errorf(at, "expected a call such as %s", example)
	}
	if err := p.expect("("); err != nil {
		return err
	}
	if err := p.field(); err != nil {
		return err
	}
	start, err := p.bound()
	if err != nil {
		return err
	}
	end, err := p.bound()
	if err != nil {
		return err
	}
	if start.top || !end.top && start.hash >= end.hash {
		return p.errorf(start.at, "the start must be less than the end")
	}
	r := Range{start.hash, math.MaxUint64}
	if !end.top {
		r.Last = end.hash - 1
	}
	p.ranges = append(p.ranges, r)
	return p.expect(")")
}

func (p *parser) field() error {
	at, field := p.name()
	name, ok := strings.CutPrefix(field, fieldPrefix)
	switch key := Key(name); {
	case !ok || !key.Selectable():
		return p.errorf(at, "the field must be %s or %s", Namespace.Field(), UID.Field())
	case p.key != "" && p.key != key:
		return p.errorf(at, "it mixes the fields %s and %s; use one", p.key.Field(), key.Field())
	default:
		p.key = key
		return nil
	}
}

type bound struct {
	at   int
	hash uint64
	top  bool
}

// bound reads a comma and a quoted hexadecimal number.
func (p *parser) bound() (bound, error) {
	if err := p.expect(","); err != nil {
		return bound{}, err
	}
	p.skipSpace()
	b := bound{at: p.pos}
	if !p.accept("'") && !p.accept(`"`) {
		return b, p.errorf(b.at, "expected a bound in straight quotes, such as '0x8000000000000000'")
	}
	literal, _, closed := strings.Cut(p.text[p.pos:], p.text[b.at:p.pos])
	if !closed {
		return b, p.errorf(b.at, "the quote is not closed")
	}
	p.pos += len(literal) + 1

	digits, ok := strings.CutPrefix(strings.ToLower(strings.TrimFunc(literal, isSpace)), "0x")
	if !ok {
		return b, p.errorf(b.at, "a bound starts with 0x")
	}
	b.top = strings.TrimLeft(digits, "0") == top[2:]
	if b.top {
		return b, nil
	}
	var err error
	switch b.hash, err = strconv.ParseUint(digits, 16, 64); {
	case errors.Is(err, strconv.ErrRange):
		return b, p.errorf(b.at, "a bound is at most %s", top)
	case err != nil:
		return b, p.errorf(b.at, "a bound has only hexadecimal digits after 0x")
	}
	return b, nil
}

// name reads a dotted name, and says where it starts.
func (p *parser) name() (at int, name string) {
	p.skipSpace()
	at = p.pos
	var parts []string
	for {
		p.skipSpace()
		start := p.pos
		p.skip(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' })
		parts = append(parts, p.text[start:p.pos])
		if !p.accept(".") {
			return at, strings.Join(parts, ".")
		}
	}
}

func (p *parser) accept(token string) bool {
	p.skipSpace()
	if !strings.HasPrefix(p.text[p.pos:], token) {
		return false
	}
	p.pos += len(token)
	return true
}

func (p *parser) expect(token string) error {
	if !p.accept(token) {
		return p.errorf(p.pos, "expected '%s'", token)
	}
	return nil
}

func (p *parser) atEnd() bool {
	p.skipSpace()
	return p.pos == len(p.text)
}

func (p *parser) skipSpace() {
	p.skip(isSpace)
}

func (p *parser) skip(match func(rune) bool) {
	p.pos = len(p.text) - len(strings.TrimLeftFunc(p.text[p.pos:], match))
}

// isSpace includes the byte order mark that editors put at the start of a file.
func isSpace(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff'
}

func (p *parser) errorf(at int, format string, args ...any) error {
	where := "at its end"
	if at < len(p.text) {
		where = fmt.Sprintf("at character %d, near %.32q", utf8.RuneCountInString(p.text[:at])+1, p.text[at:])
	}
	return fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...))
}
