package tlsrollout

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// The files in testdata are what released versions wrote. Add files; never edit them.
func TestEveryStoredFieldSurvives(t *testing.T) {
	stored, err := os.ReadFile("testdata/record-v1-every-field.json")
	if err != nil {
		t.Fatal(err)
	}
	var want bytes.Buffer
	if err := json.Compact(&want, stored); err != nil {
		t.Fatal(err)
	}
	r, err := decodeRecord(want.String())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(r); err != nil || string(got) != want.String() {
		t.Errorf("written back as %s, %v; want %s", got, err, &want)
	}
}
