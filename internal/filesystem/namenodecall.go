package filesystem

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
	"google.golang.org/protobuf/encoding/protowire"
)

type protection int

const (
	unprotected protection = iota
	signed
	sealed
)

// From Hadoop's RpcHeader.proto.
const (
	callIDField, exceptionField = 3, 4
	stateField, tokenField      = 2, 3
	saslCall, wrapState         = -33, 5
	// largestReply is Hadoop's own limit.
	largestReply = 128 << 20
)

// nameNodeConn gives the client library three things that it lacks. It writes each packet at once:
//
//		| length (4 bytes) | varint, header | varint, message | …
//
//	  - It sends a call again, to any NameNode and under the same id, if the write fails, but not if the reply does. So Write
//	    waits for the reply. NameNodes remember their calls' ids across a failover, and run none twice.
//	  - It takes a NameNode's "not yet" for a failure.
//	  - It unwraps replies under hadoop.rpc.protection, but would send its calls in clear.
type nameNodeConn struct {
	net.Conn
	protection protection
	login      *client.Client
	// answered is called for each reply of an active NameNode.
	answered func()

	key        types.EncryptionKey
	saslHeader []byte
	reply      bytes.Reader
}

func (c *nameNodeConn) Read(p []byte) (int, error) {
	if c.reply.Len() > 0 {
		return c.reply.Read(p)
	}
	return c.Conn.Read(p)
}

func (c *nameNodeConn) Write(packet []byte) (int, error) {
	if bytes.HasPrefix(packet, []byte("hrpc")) {
		return c.Conn.Write(packet)
	}
	header, message := splitPacket(packet)
	id, _ := protowire.ConsumeVarint(fieldOf(header, callIDField))
	call := protowire.DecodeZigZag(id)
	if call == saslCall {
		c.noteTicket(header, message)
		return c.Conn.Write(packet)
	}
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) { // The connection's deadline ends it.
		wrapped, err := c.wrap(packet)
		if err != nil {
			return 0, err
		} else if _, err := c.Conn.Write(wrapped); err != nil || call < 0 {
			return len(packet), err
		}
		exception, err := c.awaitReply()
		if err != nil {
			return 0, err
		} else if !strings.HasSuffix(exception, ".RetriableException") && !strings.HasSuffix(exception, ".NotReplicatedYetException") {
			if !strings.HasSuffix(exception, ".StandbyException") {
				c.answered()
			}
			return len(packet), nil
		}
		time.Sleep(pause)
	}
}

// noteTicket finds the session key by the ticket that the library sends.
func (c *nameNodeConn) noteTicket(header, message []byte) {
	var token spnego.KRB5Token
	if text := bytesOf(message, tokenField); c.saslHeader == nil && len(text) > 0 && token.Unmarshal(text) == nil {
		_, c.key, _ = c.login.GetCachedTicket(token.APReq.Ticket.SName.PrincipalNameString())
		c.saslHeader = slices.Clone(header)
	}
}

// wrap follows RFC 4121, section 4.2.
func (c *nameNodeConn) wrap(packet []byte) (token []byte, err error) {
	switch c.protection {
	case unprotected:
		return packet, nil
	case signed:
		wrapped, err := gssapi.NewInitiatorWrapToken(packet, c.key)
		if err != nil {
			return nil, err
		} else if token, err = wrapped.Marshal(); err != nil {
			return nil, err
		}
	case sealed:
		const isSealed = 0x02
		header := append([]byte{0x05, 0x04, isSealed, gssapi.FillerByte}, make([]byte, 12)...)
		encrypted, err := crypto.GetEncryptedData(slices.Concat(packet, header), c.key, keyusage.GSSAPI_INITIATOR_SEAL, 0)
		if err != nil {
			return nil, err
		}
		token = append(header, encrypted.Cipher...)
	}
	message := protowire.AppendVarint(protowire.AppendTag(nil, stateField, protowire.VarintType), wrapState)
	message = protowire.AppendBytes(protowire.AppendTag(message, tokenField, protowire.BytesType), token)
	body := protowire.AppendBytes(protowire.AppendBytes(nil, c.saslHeader), message)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...), nil
}

// awaitReply keeps the reply for the library, which checks it, and returns the class of its exception.
func (c *nameNodeConn) awaitReply() (exception string, err error) {
	packet := make([]byte, 4)
	if _, err := io.ReadFull(c.Conn, packet); err != nil {
		return "", err
	} else if binary.BigEndian.Uint32(packet) > largestReply {
		return "", errors.New("its reply is not a NameNode's")
	}
	packet = append(packet, make([]byte, binary.BigEndian.Uint32(packet))...)
	if _, err := io.ReadFull(c.Conn, packet[4:]); err != nil {
		return "", err
	}
	c.reply.Reset(packet)
	header, message := splitPacket(packet)
	if token := bytesOf(message, tokenField); c.protection != unprotected && len(token) > gssapi.HdrLen {
		if packet = token[gssapi.HdrLen:]; c.protection == sealed {
			if packet, err = crypto.DecryptMessage(packet, c.key, keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
				return "", errors.New("its reply is not encrypted as hadoop.rpc.protection says")
			}
		}
		header, _ = splitPacket(packet)
	}
	return string(bytesOf(header, exceptionField)), nil
}

// splitPacket gives nil for a part that is not there.
func splitPacket(packet []byte) (header, message []byte) {
	packet = packet[min(len(packet), 4):]
	if header, n := protowire.ConsumeBytes(packet); n > 0 {
		message, _ = protowire.ConsumeBytes(packet[n:])
		return header, message
	}
	return nil, nil
}

// fieldOf returns a message from the value of one of its fields on.
func fieldOf(message []byte, wanted protowire.Number) []byte {
	for {
		number, _, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		} else if number == wanted {
			return message[protowire.SizeTag(number):]
		}
		message = message[length:]
	}
}

func bytesOf(message []byte, field protowire.Number) []byte {
	value, _ := protowire.ConsumeBytes(fieldOf(message, field))
	return value
}
