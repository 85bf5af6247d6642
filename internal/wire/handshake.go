package wire

import "net/netip"

// A Secret is a random value that ties two channels to one connection.
type Secret [16]byte

func frame(k Kind, body []byte) Frame { return Frame{Version: Version, Kind: k, Body: body} }

// A Knock announces a TCP connection that is about to be made.
type Knock struct{ Source, Target netip.AddrPort }

// Frame encodes m.
func (m Knock) Frame() Frame {
	return frame(KindKnock, putAddr(putAddr(nil, 1, m.Source), 2, m.Target))
}

// ParseKnock decodes a Knock.
func ParseKnock(fr Frame) (Knock, error) {
	f := open(fr, KindKnock)
	m := Knock{Source: f.addr(1), Target: f.addr(2)}
	return m, f.err
}

// A Claim says that its sender has accepted the knock's connection. Its
// frame's version is the one that the rest of the handshake uses.
type Claim struct {
	Token Secret // to be repeated over TCP
	Mark  uint8  // the connection's, after a knock in the shared directory; else 0
}

// Frame encodes m.
func (m Claim) Frame() Frame {
	b := put(nil, 1, m.Token[:])
	if m.Mark != 0 {
		b = put(b, 2, []byte{m.Mark})
	}
	return frame(KindClaim, b)
}

// ParseClaim decodes a Claim.
func ParseClaim(fr Frame) (Claim, error) {
	f := open(fr, KindClaim)
	m := Claim{Token: f.secret(1)}
	if f.optional(2) != nil {
		m.Mark = f.byte(2)
	}
	return m, f.err
}

// A Hello is the dialer's first message on the TCP connection.
type Hello struct {
	Source, Target netip.AddrPort // as the dialer sees them
	Proof          Secret         // to be repeated in each offer
	Transports     []byte         // those that the dialer allows, best first
	Token          Secret         // from the claim
	Door           string         // the name that the dialer knocked at
	HasDir         bool           // the dialer can come to a DirSocket
	Peerings       []Secret       // those with a slot for this connection; at most MaxPeerings
}

// MaxPeerings is how many peerings a Hello can name.
const MaxPeerings = maxValue / len(Secret{})

// Frame encodes m.
func (m Hello) Frame() Frame {
	b := putAddr(putAddr(make([]byte, 0, 160), 1, m.Source), 2, m.Target)
	b = put(put(b, 3, m.Proof[:]), 4, m.Transports)
	b = put(put(b, 5, m.Token[:]), 6, []byte(m.Door))
	b = putFlag(b, 7, m.HasDir)
	var ids []byte
	for _, id := range m.Peerings {
		ids = append(ids, id[:]...)
	}
	if ids != nil {
		b = put(b, 8, ids)
	}
	return frame(KindHello, b)
}

// ParseHello decodes a Hello.
func ParseHello(fr Frame) (Hello, error) {
	f := open(fr, KindHello)
	m := Hello{
		Source: f.addr(1), Target: f.addr(2), Proof: f.secret(3), Transports: f.optional(4),
		Token: f.secret(5), Door: string(f.optional(6)), HasDir: f.optional(7) != nil,
	}
	for ids := f.optional(8); len(ids) >= len(Secret{}); ids = ids[len(Secret{}):] {
		m.Peerings = append(m.Peerings, Secret(ids))
	}
	return m, f.err
}

// An Offer is a link that the listener has ready.
type Offer struct {
	Proof     Secret // from the hello
	Transport byte
	Params    []byte // fields of the transport's own
}

// Frame encodes m.
func (m Offer) Frame() Frame {
	return frame(KindOffer, put(put(put(nil, 1, m.Proof[:]), 2, []byte{m.Transport}), 3, m.Params))
}

// ParseOffer decodes an Offer.
func ParseOffer(fr Frame) (Offer, error) {
	f := open(fr, KindOffer)
	m := Offer{Proof: f.secret(1), Transport: f.byte(2), Params: f.optional(3)}
	return m, f.err
}

// A DirSocket names a Unix socket in the directory that both ends share. The dialer
// connects to it, and repeats the message there.
type DirSocket struct {
	Name   string
	Secret Secret
}

// Frame encodes m.
func (m DirSocket) Frame() Frame {
	return frame(KindDirSocket, put(put(nil, 1, []byte(m.Name)), 2, m.Secret[:]))
}

// ParseDirSocket decodes a DirSocket.
func ParseDirSocket(fr Frame) (DirSocket, error) {
	f := open(fr, KindDirSocket)
	m := DirSocket{Name: string(f.optional(1)), Secret: f.secret(2)}
	return m, f.err
}

// A Segment is the Params of an offer of shared memory.
type Segment struct{ RingSize, Slots uint32 }

// Append appends m's fields to b.
func (m Segment) Append(b []byte) []byte { return putUint32(putUint32(b, 1, m.RingSize), 2, m.Slots) }

// ParseSegment decodes a Segment.
func ParseSegment(params []byte) (Segment, error) {
	f := fieldsOf(params)
	m := Segment{RingSize: f.uint32(1), Slots: f.uint32(2)}
	return m, f.err
}
