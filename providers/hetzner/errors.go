package hetzner

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/retry"
)

// codeOf returns the API's code for a failed request or a failed action.
func codeOf(err error) hcloud.ErrorCode {
	if e, ok := errors.AsType[hcloud.Error](err); ok {
		return e.Code
	}
	if e, ok := errors.AsType[hcloud.ActionError](err); ok {
		return hcloud.ErrorCode(e.Code)
	}
	return ""
}

// statusOf returns the HTTP status of a refusal, or 0. For a reply without the
// API's own error body, the SDK keeps it only at the end of its message.
func statusOf(err error) int {
	if e, ok := errors.AsType[hcloud.Error](err); ok && e.Response() != nil {
		return e.Response().StatusCode
	}
	if !errors.Is(err, hcloud.ErrStatusCode) {
		return 0
	}
	text := err.Error()
	status, _ := strconv.Atoi(text[strings.LastIndex(text, " ")+1:])
	return status
}

// temporary reports whether the same request may succeed in a moment.
func temporary(err error) bool {
	if hcloud.IsError(err, hcloud.ErrorCodeLocked, hcloud.ErrorCodeConflict, hcloud.ErrorCodeRateLimitExceeded) {
		return true
	}
	if status := statusOf(err); status != 0 {
		return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	}
	return retry.Lost(retry.Cause(err))
}

// retryAfter returns the pause that the server asked for, or 0.
func retryAfter(err error) time.Duration {
	e, ok := errors.AsType[hcloud.Error](err)
	if !ok || e.Response() == nil {
		return 0
	}
	return retry.After(e.Response().Header)
}

// translate makes err match the sentinel that fits, and adds the way out.
func translate(what string, err error) error {
	if after := retryAfter(err); after > 0 && temporary(err) {
		return fmt.Errorf("hetzner: %s: %w", what, &expose.RetryError{After: after, Err: err})
	}
	kind, advice := classify(err)
	if advice != "" {
		advice = "; " + advice
	}
	if kind == nil {
		return fmt.Errorf("hetzner: %s: %w%s", what, err, advice)
	}
	return fmt.Errorf("hetzner: %s: %w: %w%s", what, kind, err, advice)
}

func classify(err error) (kind error, advice string) { //nolint:revive,staticcheck // kind is a sentinel, not a failure
	switch codeOf(err) {
	case hcloud.ErrorCodeRateLimitExceeded:
		return expose.ErrTransient, "the project's hourly quota is shared with the controller"
	case hcloud.ErrorCodeLocked, hcloud.ErrorCodeConflict, hcloud.ErrorCodeMaintenance, hcloud.ErrorCodeResourceUnavailable,
		hcloud.ErrorCodeServerError, hcloud.ErrorCodeServiceError, hcloud.ErrorCodeTimeout, "action_failed":
		return expose.ErrTransient, ""
	case hcloud.ErrorCodeForbidden, hcloud.ErrorCodeUnauthorized:
		return expose.ErrPermission, "use a Read & Write token of this project"
	case hcloud.ErrorCodeProtected:
		return expose.ErrPermission, "someone has protected it; lift the protection first"
	case hcloud.ErrorCodeResourceLocked:
		return expose.ErrPermission, "only Hetzner's support can unlock it"
	case hcloud.ErrorCodeResourceLimitExceeded:
		return nil, "delete what is unused, or ask Hetzner to raise the project's limit"
	case hcloud.ErrorCodeNotFound:
		return expose.ErrNotFound, ""
	case hcloud.ErrorCodeInvalidInput:
		return expose.ErrInvalid, invalidFields(err)
	case hcloud.ErrorCodeResourceInUse, hcloud.ErrorCodePrimaryIPAssigned, hcloud.ErrorCodePrimaryIPAlreadyAssigned, "must_be_unassigned":
		return expose.ErrInUse, ""
	case "primary_ip_location_mismatch":
		return expose.ErrInvalid, "use a Primary IP of the load balancer's location, or change Target.Location"
	case "incorrect_zone_mode":
		return expose.ErrUnsupported, "a secondary zone takes its records from its primary; write them there"
	}
	switch status := statusOf(err); {
	case temporary(err):
		return expose.ErrTransient, ""
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return expose.ErrPermission, ""
	}
	return nil, ""
}

// invalidFields returns the details that the SDK leaves out of its message.
func invalidFields(err error) string {
	e, _ := errors.AsType[hcloud.Error](err)
	details, _ := e.Details.(hcloud.ErrorDetailsInvalidInput)
	return strings.Join(convert(details.Fields, func(f hcloud.ErrorDetailsInvalidInputField) string {
		return f.Name + ": " + strings.Join(f.Messages, ", ")
	}), "; ")
}
