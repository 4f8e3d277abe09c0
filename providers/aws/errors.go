package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	sdkretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/lbkit/lbkit/expose"
	"github.com/lbkit/lbkit/internal/retry"
)

// fail wraps an error of the SDK with what was being done and its kind.
func fail(err error, format string, args ...any) error {
	what := fmt.Sprintf(format, args...)
	switch {
	case isDenied(err):
		return fmt.Errorf("%s: %w; check the credentials, and that their policy allows the operation: %w", what, expose.ErrPermission, err)
	case isTransient(err) && retryAfter(err) > 0:
		return &expose.RetryError{After: retryAfter(err), Err: fmt.Errorf("%s: %w", what, err)}
	case isTransient(err):
		return fmt.Errorf("%s: %w: %w", what, expose.ErrTransient, err)
	case hasCode(err, "AddressLimitExceeded", "LimitExceededException"):
		return fmt.Errorf("%s: the account's quota is used up; free what is unused, or raise it in Service Quotas: %w", what, err)
	case hasCode(err, "InvalidIPAddress.InUse", "ResourceInUseException"):
		return fmt.Errorf("%s: %w; it is free once its load balancer is gone: %w", what, expose.ErrInUse, err)
	case hasCode(err, "NoSuchHostedZone", "ResourceNotFoundException", "LoadBalancerNotFound"):
		return fmt.Errorf("%s: %w: %w", what, expose.ErrNotFound, err)
	case hasCode(err, "InvalidChangeBatch", "InvalidInput", "InvalidParameterValue", "InvalidParameterException",
		"InvalidArnException", "InvalidTagException", "ValidationException", "ValidationError"):
		return fmt.Errorf("%s: %w: %w", what, expose.ErrInvalid, err)
	}
	return fmt.Errorf("%s: %w", what, err)
}

// emptyReply is the error for a success without its result, which the SDK lets
// pass. It counts as a garbled reply.
func emptyReply() error {
	return &smithy.DeserializationError{Err: errors.New("the reply lacks its result")}
}

func hasCode(err error, codes ...string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode())
}

// A reply is what matters of the HTTP response behind an error.
type reply struct {
	status int
	header http.Header
}

// replyOf returns the zero reply if there was no response.
func replyOf(err error) reply {
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && e.Response != nil && e.Response.Response != nil {
		return reply{e.Response.StatusCode, e.Response.Header}
	}
	return reply{}
}

func isDenied(err error) bool {
	status := replyOf(err).status
	return !isThrottled(err) && (status == http.StatusUnauthorized || status == http.StatusForbidden ||
		hasCode(err, "AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthFailure",
			"UnrecognizedClientException", "InvalidSignatureException", "ExpiredToken", "ExpiredTokenException"))
}

// isThrottled leaves out ACM's LimitExceededException, which the SDK takes for
// throttling though it reports a quota.
func isThrottled(err error) bool {
	return !hasCode(err, "LimitExceededException") &&
		(replyOf(err).status == http.StatusTooManyRequests || sdkretry.IsErrorThrottles(sdkretry.DefaultThrottles).IsErrorThrottle(err).Bool())
}

func isTransient(err error) bool { return isThrottled(err) || mayHaveHappened(err) }

// mayHaveHappened reports a failure that leaves open whether the call took effect.
func mayHaveHappened(err error) bool {
	if isThrottled(err) || isDenied(err) || errors.Is(err, context.Canceled) || retry.NoSuchHost(err) {
		return false
	}
	if _, canceled := errors.AsType[*smithy.CanceledError](err); canceled {
		return false
	}
	_, garbled := errors.AsType[*smithy.DeserializationError](err)
	status := replyOf(err).status
	return status >= http.StatusInternalServerError || garbled && status < http.StatusBadRequest ||
		hasCode(err, "RequestTimeout", "RequestTimeoutException", "RequestInProgressException") || retry.Lost(err)
}

// retryAfter returns the pause that the server asked for, or zero.
func retryAfter(err error) time.Duration {
	header := replyOf(err).header
	if ms, err := strconv.ParseUint(header.Get("X-Amz-Retry-After"), 10, 32); err == nil {
		return time.Duration(ms) * time.Millisecond
	}
	return retry.After(header)
}
