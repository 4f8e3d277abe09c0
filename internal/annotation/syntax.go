package annotation

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbkit/lbkit/internal/nearest"
)

// A Syntax says how a controller reads a value. Build one as a literal where
// none of this package fits.
type Syntax[T any] struct {
	// Parse reads a value. Its error completes "key is "value": ", as in
	// "want a whole number from 5 to 300".
	Parse func(string) (T, error)
	// Format spells a value so that Parse reads it back.
	Format func(T) string
	// Repair, if set, guesses what an invalid value was meant to be. A guess
	// that does not parse is dropped.
	Repair func(string) string
}

// repaired returns a valid value close to the invalid one, or "".
func (s Syntax[T]) repaired(value string) string {
	value = strings.TrimSpace(value)
	guesses := []string{value}
	if s.Repair != nil {
		guesses = append(guesses, s.Repair(value))
	}
	for _, guess := range guesses {
		if _, err := s.Parse(guess); err == nil {
			return guess
		}
	}
	return ""
}

// Where returns s, accepting only the values that check accepts.
func (s Syntax[T]) Where(check func(T) error) Syntax[T] {
	parse := s.Parse
	s.Parse = func(text string) (T, error) {
		value, err := parse(text)
		if err == nil {
			err = check(value)
		}
		return value, err
	}
	return s
}

// OrEmpty returns s, also accepting the empty string, as the zero T.
func (s Syntax[T]) OrEmpty() Syntax[T] {
	parse := s.Parse
	s.Parse = func(text string) (zero T, err error) {
		if text == "" {
			return zero, nil
		}
		return parse(text)
	}
	return s
}

// Trimmed returns s for a controller that drops spaces around the value.
func (s Syntax[T]) Trimmed() Syntax[T] {
	parse := s.Parse
	s.Parse = func(text string) (T, error) { return parse(strings.TrimSpace(text)) }
	return s
}

// Text accepts any value.
func Text() Syntax[string] {
	return Syntax[string]{
		Parse:  func(s string) (string, error) { return s, nil },
		Format: func(s string) string { return s },
	}
}

// TextIf accepts the values for which ok is true; want describes them, as in
// "an allocation id".
func TextIf(want string, ok func(string) bool) Syntax[string] {
	return Text().Where(func(s string) error {
		if !ok(s) {
			return errors.New("want " + want)
		}
		return nil
	})
}

// NonEmpty accepts any value but a blank one.
func NonEmpty() Syntax[string] {
	return TextIf("a value that is not empty", func(s string) bool { return strings.TrimSpace(s) != "" })
}

// Pattern accepts the values that expr matches in full; want describes them.
func Pattern(want, expr string) Syntax[string] {
	s := TextIf(want, regexp.MustCompile(`^(?:`+expr+`)$`).MatchString)
	s.Repair = strings.ToLower
	return s
}

// Path accepts the path of an HTTP request.
func Path() Syntax[string] {
	s := Pattern("a path that starts with / and has no spaces", `/[^\s\x00-\x1f]*`)
	s.Repair = func(v string) string { return "/" + strings.ReplaceAll(strings.TrimPrefix(v, "/"), " ", "%20") }
	return s
}

// Hostname accepts a DNS name in any letter case, with or without a final dot.
func Hostname() Syntax[string] {
	return TextIf("a DNS name, without scheme or port", func(s string) bool {
		return len(validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSuffix(s, ".")))) == 0
	})
}

// Selector accepts a label selector.
func Selector() Syntax[string] {
	return TextIf("a label selector, such as role=edge", func(s string) bool {
		_, err := labels.Parse(s)
		return err == nil
	})
}

// Enum accepts exactly the given values.
func Enum[T ~string](values ...T) Syntax[T] {
	return enum(values, func(a, b string) bool { return a == b })
}

// EnumFold accepts the given values in any letter case, and parses to the
// spelling given here.
func EnumFold[T ~string](values ...T) Syntax[T] { return enum(values, strings.EqualFold) }

func enum[T ~string](values []T, equal func(a, b string) bool) Syntax[T] {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = string(v)
	}
	return Syntax[T]{
		Parse: func(s string) (T, error) {
			if i := slices.IndexFunc(names, func(n string) bool { return equal(n, s) }); i >= 0 {
				return values[i], nil
			}
			return "", fmt.Errorf("want one of %q", names)
		},
		Format: func(v T) string { return string(v) },
		Repair: func(s string) string {
			if best, edits := nearest.To(s, names); edits <= len(best)/2 {
				return best
			}
			return s
		},
	}
}

// Bool accepts what strconv.ParseBool does.
func Bool() Syntax[bool] { return boolean(func(string) bool { return true }) }

// ExactBool accepts only "true" and "false", for a controller that compares
// with "true" and so takes "True" for false.
func ExactBool() Syntax[bool] {
	return boolean(func(s string) bool { return s == "true" || s == "false" })
}

// FoldBool accepts "true" and "false" in any letter case.
func FoldBool() Syntax[bool] {
	s := ExactBool()
	parse := s.Parse
	s.Parse = func(text string) (bool, error) { return parse(strings.ToLower(text)) }
	return s
}

func boolean(allowed func(string) bool) Syntax[bool] {
	return Syntax[bool]{
		Parse: func(s string) (bool, error) {
			if v, err := strconv.ParseBool(s); err == nil && allowed(s) {
				return v, nil
			}
			return false, errors.New(`want "true" or "false"`)
		},
		Format: strconv.FormatBool,
		Repair: func(s string) string {
			switch strings.ToLower(s) {
			case "true", "t", "1", "yes", "y", "on", "enabled":
				return "true"
			case "false", "f", "0", "no", "n", "off", "disabled":
				return "false"
			}
			return s
		},
	}
}

// Int accepts a decimal number from least to most.
func Int(least, most int32) Syntax[int32] {
	return Syntax[int32]{
		Parse: func(s string) (int32, error) {
			n, err := strconv.ParseInt(s, 10, 32)
			if err != nil || int32(n) < least || int32(n) > most {
				return 0, fmt.Errorf("want a whole number from %d to %d", least, most)
			}
			return int32(n), nil
		},
		Format: func(n int32) string { return strconv.Itoa(int(n)) },
		Repair: func(s string) string {
			n, err := strconv.ParseFloat(s, 64)
			if d, derr := time.ParseDuration(s); derr == nil {
				n, err = d.Seconds(), nil
			}
			if err != nil {
				return s
			}
			return strconv.FormatFloat(min(max(n, float64(least)), float64(most)), 'f', 0, 64)
		},
	}
}

// Duration accepts a Go duration, such as 15s, from least to most. A most of
// zero sets no upper bound.
func Duration(least, most time.Duration) Syntax[time.Duration] {
	format := func(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s" }
	want := "want a duration with its unit, from " + format(least) + " to " + format(most)
	if most == 0 {
		want, most = "want a duration with its unit, of at least "+format(least), 1<<63-1
	}
	return Syntax[time.Duration]{
		Parse: func(s string) (time.Duration, error) {
			d, err := time.ParseDuration(s)
			if err != nil || d < least || d > most {
				return 0, errors.New(want)
			}
			return d, nil
		},
		Format: format,
		Repair: func(s string) string {
			for _, guess := range []string{s, s + "s"} {
				if d, err := time.ParseDuration(guess); err == nil {
					return format(min(max(d, least), most))
				}
			}
			return s
		},
	}
}

// IP accepts an address of either family.
func IP() Syntax[netip.Addr] { return address("an IP address", netip.Addr.IsValid) }

// IPv4 accepts an IPv4 address.
func IPv4() Syntax[netip.Addr] { return address("an IPv4 address", netip.Addr.Is4) }

// IPv6 accepts an IPv6 address.
func IPv6() Syntax[netip.Addr] { return address("an IPv6 address", netip.Addr.Is6) }

func address(want string, ok func(netip.Addr) bool) Syntax[netip.Addr] {
	return Syntax[netip.Addr]{
		Parse: func(s string) (netip.Addr, error) {
			if a, err := netip.ParseAddr(s); err == nil && ok(a) && a.Zone() == "" {
				return a, nil
			}
			return netip.Addr{}, errors.New("want " + want)
		},
		Format: netip.Addr.String,
		Repair: func(s string) string { return strings.TrimSuffix(strings.TrimSuffix(s, "/32"), "/128") },
	}
}

// CIDR accepts an address range.
func CIDR() Syntax[netip.Prefix] {
	return Syntax[netip.Prefix]{
		Parse: func(s string) (netip.Prefix, error) {
			p, err := netip.ParsePrefix(s)
			if err != nil {
				return p, errors.New("want an address range, such as 192.0.2.0/24")
			}
			return p, nil
		},
		Format: netip.Prefix.String,
		Repair: func(s string) string {
			if a, err := netip.ParseAddr(s); err == nil {
				return netip.PrefixFrom(a, a.BitLen()).String()
			}
			return s
		},
	}
}
