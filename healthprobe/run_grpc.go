package healthprobe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// The health service's request and reply have one field each, so they are
// written out here; a gRPC library would be linked into every importer.
const (
	grpcHeaderSize = 5    // a compression flag and a length
	serviceField   = 0x0a // HealthCheckRequest.service
	statusField    = 0x08 // HealthCheckResponse.status
	statusServing  = 1
	maxGRPCReply   = 4096
)

func askGRPC(ctx context.Context, transport *http.Transport, address, service string) error {
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetUnencryptedHTTP2(true)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost,
		"http://"+address+"/grpc.health.v1.Health/Check", bytes.NewReader(grpcRequest(service)))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {userAgent}}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxGRPCReply))
	if err != nil {
		return err
	}
	switch code := cmp.Or(resp.Trailer.Get("Grpc-Status"), resp.Header.Get("Grpc-Status")); {
	case code == "":
		return fmt.Errorf("the answer is not gRPC (HTTP status %d)", resp.StatusCode)
	case code != "0":
		return fmt.Errorf("gRPC status %q", code)
	case len(reply) < grpcHeaderSize || !bytes.HasPrefix(reply[grpcHeaderSize:], []byte{statusField, statusServing}):
		return errors.New("the status is not SERVING")
	}
	return nil
}

func grpcRequest(service string) []byte {
	var message []byte
	if service != "" {
		message = append(binary.AppendUvarint([]byte{serviceField}, uint64(len(service))), service...)
	}
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
}
