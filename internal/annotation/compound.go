package annotation

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/lbkit/lbkit/internal/safetext"
)

// List accepts items between commas, for a controller that does not trim them:
// a space beside a comma, or an empty item, is an error.
func List[T any](item Syntax[T]) Syntax[[]T] {
	return list(item, func(s string) ([]string, error) {
		parts := strings.Split(s, ",")
		for _, part := range parts {
			if part == "" {
				return nil, errors.New("want a list with no empty item")
			}
			if part != strings.TrimSpace(part) {
				return nil, fmt.Errorf("the controller does not trim spaces, so it reads the item %s", safetext.Quote(part))
			}
		}
		return parts, nil
	})
}

// TrimmedList accepts items between commas, for a controller that trims them
// and skips empty ones.
func TrimmedList[T any](item Syntax[T]) Syntax[[]T] {
	return list(item, func(s string) ([]string, error) { return trimmedItems(s), nil })
}

func trimmedItems(s string) (items []string) {
	for part := range strings.SplitSeq(s, ",") {
		if part = strings.TrimSpace(part); part != "" {
			items = append(items, part)
		}
	}
	return items
}

func list[T any](item Syntax[T], split func(string) ([]string, error)) Syntax[[]T] {
	return Syntax[[]T]{
		Parse: func(s string) ([]T, error) {
			parts, err := split(s)
			if err != nil {
				return nil, err
			}
			values := make([]T, len(parts))
			for i, part := range parts {
				if values[i], err = item.Parse(part); err != nil {
					return nil, fmt.Errorf("item %d: %w", i+1, err)
				}
			}
			return values, nil
		},
		Format: func(values []T) string {
			parts := make([]string, len(values))
			for i, v := range values {
				parts[i] = item.Format(v)
			}
			return strings.Join(parts, ",")
		},
		Repair: func(s string) string {
			parts := trimmedItems(s)
			for i, part := range parts {
				if parts[i] = item.repaired(part); parts[i] == "" {
					return s
				}
			}
			return strings.Join(parts, ",")
		},
	}
}

// Pairs accepts key=value items between commas. Spaces around an item are
// dropped. It formats them sorted by key.
func Pairs() Syntax[map[string]string] {
	return Syntax[map[string]string]{
		Parse: func(s string) (map[string]string, error) {
			pairs := map[string]string{}
			for i, part := range trimmedItems(s) {
				key, value, ok := strings.Cut(part, "=")
				if !ok || key == "" {
					return nil, fmt.Errorf("item %d: want key=value", i+1)
				}
				pairs[key] = value
			}
			return pairs, nil
		},
		Format: func(pairs map[string]string) string {
			parts := sortedKeys(pairs)
			for i, key := range parts {
				parts[i] = key + "=" + pairs[key]
			}
			return strings.Join(parts, ",")
		},
	}
}

// JSON accepts JSON that encoding/json can read into a T, which must be plain
// data. Unknown fields pass, as they do in controllers.
func JSON[T any]() Syntax[T] {
	return Syntax[T]{
		Parse: func(s string) (value T, err error) {
			err = json.Unmarshal([]byte(s), &value)
			if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				return value, fmt.Errorf("want JSON of another shape: the %s that ends at byte %d does not belong there", mismatch.Value, mismatch.Offset)
			}
			if err != nil {
				return value, fmt.Errorf("want JSON: %w", err)
			}
			return value, nil
		},
		Format: func(value T) string {
			text, _ := json.Marshal(value) // plain data always marshals
			return string(text)
		},
		// Single quotes and bare keys, the usual slips, are valid YAML.
		Repair: func(s string) string {
			if text, err := yaml.YAMLToJSON([]byte(s)); err == nil && strings.ContainsAny(s, "{[") {
				return string(text)
			}
			return s
		},
	}
}
