package main

import (
	"errors"
	"net"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/l5net/l5/internal/cli/bench"
)

// serveFastHTTP answers GET /i with message i.
func serveFastHTTP(ln net.Listener, s bench.Spec) error {
	payload := bench.NewPayload(s.Size)
	err := fasthttp.Serve(ln, func(ctx *fasthttp.RequestCtx) {
		i, _ := strconv.ParseUint(string(ctx.Path()[1:]), 10, 64) // the client notices
		ctx.SetBody(payload.Message(i))
	})
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

type fastClient struct {
	client   fasthttp.HostClient
	payload  bench.Payload
	uri      []byte
	request  fasthttp.Request
	response fasthttp.Response
}

func openFastHTTP(dial func() (net.Conn, error), s bench.Spec) (bench.Client, error) {
	c := &fastClient{payload: bench.NewPayload(s.Size)}
	c.client.Addr = "bench:80"
	c.client.Dial = func(string) (net.Conn, error) { return dial() }
	return c, nil
}

func (c *fastClient) Do(i uint64) error {
	c.uri = strconv.AppendUint(append(c.uri[:0], "http://bench/"...), i, 10)
	c.request.SetRequestURIBytes(c.uri)
	if err := c.client.Do(&c.request, &c.response); err != nil {
		return err
	}
	return c.payload.Check(i, c.response.Body())
}

func (*fastClient) Finish() error { return nil }

func (c *fastClient) Close() error {
	c.client.CloseIdleConnections()
	return nil
}
