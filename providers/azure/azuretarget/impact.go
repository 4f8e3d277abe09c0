package azuretarget

import (
	"strings"

	"github.com/lbkit/lbkit/expose"
)

func (target) Impact(e expose.Edit) expose.Impact {
	switch {
	case e.Annotation == "":
		return e.Impact
	case isOff(e.From) && isOff(e.To) && e.Annotation != dnsLabel.Name():
		return expose.InPlace
	case e.Annotation == dnsLabel.Name() && e.From == "":
		return expose.InPlace
	case strings.EqualFold(e.From, e.To) && (e.Annotation == resourceGroup.Name() || e.Annotation == dnsLabel.Name()):
		return expose.InPlace
	}
	return table.Impact(e)
}

// isOff reports a value that means what an absent switch means.
func isOff(value string) bool { return value == "" || value == "false" }
