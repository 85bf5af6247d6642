package gocmd

// All that is changed in package net's own files. patch/net.go has the code that they call.

// netFields are added to these structs.
var netFields = map[string]string{
	"netFD":        "carrier connCarrier",
	"TCPListener":  "carrier listenerCarrier",
	"Dialer":       "unhooked bool; target *TCPAddr",
	"ListenConfig": "unhooked bool",
}

func ifConn(call string) string     { return "if c.carried() { return c.fd.carrier." + call + " }" }
func ifListener(call string) string { return "if l.carried() { return l.carrier." + call + " }" }

// netPrologues start the bodies of these functions, which must be declared exactly so.
var netPrologues = map[string]string{
	"func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error)": "if d.hooked(network) { return d.dialHooked(ctx, network, address) }; " +
		"if d.target != nil { return d.dialTarget(ctx, network) }",
	"func dialTCP(ctx context.Context, dialer *Dialer, network string, laddr, raddr *TCPAddr) (*TCPConn, error)":  "if dialer.hooked(network) && raddr != nil { return dialTCPHooked(ctx, dialer, network, laddr, raddr) }",
	"func (sl *sysListener) listenTCPProto(ctx context.Context, laddr *TCPAddr, proto int) (*TCPListener, error)": "if !sl.unhooked { return sl.listenHooked(ctx, laddr, proto) }",
	"func FileListener(f *os.File) (ln Listener, err error)":                                                      "defer func() { ln, err = inheritHooked(ln, err) }()",

	"func (c *conn) Close() error":                           ifConn("Close()"),
	"func (c *conn) SetDeadline(t time.Time) error":          ifConn("SetDeadline(t)"),
	"func (c *conn) SetReadDeadline(t time.Time) error":      ifConn("SetReadDeadline(t)"),
	"func (c *conn) SetWriteDeadline(t time.Time) error":     ifConn("SetWriteDeadline(t)"),
	"func (c *conn) SetReadBuffer(bytes int) error":          ifConn("SetReadBuffer(bytes)"),
	"func (c *conn) SetWriteBuffer(bytes int) error":         ifConn("SetWriteBuffer(bytes)"),
	"func (c *conn) File() (f *os.File, err error)":          "if c.carried() { return c.fileCarried() }",
	"func (c *conn) writeBuffers(v *Buffers) (int64, error)": "if c.carried() { return L5NetHooks.WriteBuffers(c.fd.carrier, v) }",

	"func (c *TCPConn) SyscallConn() (syscall.RawConn, error)":           "if c.carried() { return c.syscallConnCarried() }",
	"func (c *TCPConn) ReadFrom(r io.Reader) (int64, error)":             ifConn("ReadFrom(r)"),
	"func (c *TCPConn) WriteTo(w io.Writer) (int64, error)":              ifConn("WriteTo(w)"),
	"func (c *TCPConn) CloseRead() error":                                ifConn("CloseRead()"),
	"func (c *TCPConn) CloseWrite() error":                               ifConn("CloseWrite()"),
	"func (c *TCPConn) SetLinger(sec int) error":                         ifConn("SetLinger(sec)"),
	"func (c *TCPConn) SetNoDelay(noDelay bool) error":                   ifConn("SetNoDelay(noDelay)"),
	"func (c *TCPConn) SetKeepAlive(keepalive bool) error":               ifConn("SetKeepAlive(keepalive)"),
	"func (c *TCPConn) SetKeepAlivePeriod(d time.Duration) error":        ifConn("SetKeepAlivePeriod(d)"),
	"func (c *TCPConn) SetKeepAliveConfig(config KeepAliveConfig) error": ifConn("SetKeepAliveConfig(config)"),
	"func (c *TCPConn) MultipathTCP() (bool, error)":                     "if c.carried() { return c.multipathCarried() }",
	"func (c *TCPConn) readFrom(r io.Reader) (int64, error)":             "if readsCarrier(r) { return genericReadFrom(c, r) }",

	"func (l *TCPListener) Accept() (Conn, error)":                 "if l.carried() { return asConn(l.acceptCarried()) }",
	"func (l *TCPListener) AcceptTCP() (*TCPConn, error)":          "if l.carried() { return l.acceptCarried() }",
	"func (l *TCPListener) Close() error":                          ifListener("Close()"),
	"func (l *TCPListener) SetDeadline(t time.Time) error":         ifListener("SetDeadline(t)"),
	"func (l *TCPListener) File() (f *os.File, err error)":         ifListener("File()"),
	"func (l *TCPListener) SyscallConn() (syscall.RawConn, error)": ifListener("SyscallConn()"),
}

// netUntouched are the other functions that name conn, TCPConn or TCPListener. Each
// needs no descriptor, or is reached only past the patch. A function that is in
// neither table may be a new way round the hooks.
var netUntouched = []string{
	"conn.ok", "conn.Read", "conn.Write", "conn.LocalAddr", "conn.RemoteAddr", "TCPConn.writeTo", "genericReadFrom", "genericWriteTo", "spliceFrom",
	"TCPListener.ok", "TCPListener.Addr", "TCPListener.accept", "TCPListener.close", "TCPListener.file",
	"DialTCP", "Dialer.DialTCP", "sysDialer.dialTCP", "sysDialer.dialMPTCP", "sysDialer.doDialTCP", "sysDialer.doDialTCPProto",
	"ListenTCP", "sysListener.listenTCP", "sysListener.listenMPTCP",
	"newTCPConn", "fileListener", "newIPConn", "newUDPConn", "newUnixConn",
}
