// Package roundtrip tests every target with generated Specs: Import is the inverse of
// Render, and what can be rendered can be prepared and published.
package roundtrip
