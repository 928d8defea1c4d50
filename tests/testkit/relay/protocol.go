package relay

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"strings"
)

// A request is what a client sends before it waits for a reply.
type request struct {
	bytes []byte
	// isCommand is false for a step of logging in or out, and for a packet that gets no reply.
	isCommand bool
	isLogin   bool
	// text is the statements that it runs, with their arguments, in lower case.
	text string
}

// requestsOf returns a function that reads the client's next request. A
// PostgreSQL client starts with a length whose first two bytes are zero, and a
// MySQL client never does.
func requestsOf(client io.Reader) func() (request, error) {
	in := bufio.NewReader(client)
	if start, _ := in.Peek(2); bytes.Equal(start, []byte{0, 0}) {
		return (&postgresClient{in: in, prepared: map[string]string{}}).read
	}
	return func() (request, error) { return readMySQL(in) }
}

// A MySQL packet starts with three bytes of length and a sequence number, which
// is zero for the first packet of a command.
func readMySQL(in *bufio.Reader) (request, error) {
	const headerSize, quit, closeStatement = 4, "\x01", "\x19"
	header, err := in.Peek(headerSize)
	if err != nil {
		return request{}, err
	}
	packet := make([]byte, headerSize+(int(header[0])|int(header[1])<<8|int(header[2])<<16))
	_, err = io.ReadFull(in, packet)
	body := string(packet[headerSize:])
	isCommand := packet[3] == 0 && body != quit && !strings.HasPrefix(body, closeStatement)
	return request{bytes: packet, isCommand: isCommand, isLogin: packet[3] != 0, text: strings.ToLower(body)}, err
}

// The types of a PostgreSQL client's messages that the relay tells apart.
const (
	pgQuery     = 'Q'
	pgParse     = 'P'
	pgBind      = 'B'
	pgSync      = 'S'
	pgFlush     = 'H'
	pgPassword  = 'p'
	pgTerminate = 'X'
)

type postgresClient struct {
	in       *bufio.Reader
	prepared map[string]string // the text of each statement, by its name
}

func (c *postgresClient) read() (r request, err error) {
	for {
		kind, body, err := c.readMessage(&r)
		if err != nil {
			return r, err
		}
		switch kind {
		case 0, pgPassword, pgTerminate:
			r.isLogin = kind != pgTerminate
			return r, nil
		case pgParse:
			name, rest, _ := strings.Cut(body, "\x00")
			c.prepared[name], _, _ = strings.Cut(rest, "\x00")
		case pgBind:
			_, rest, _ := strings.Cut(body, "\x00") // the portal
			name, arguments, _ := strings.Cut(rest, "\x00")
			r.text += c.prepared[name] + "\x00" + arguments
		case pgQuery, pgSync, pgFlush:
			r.isCommand, r.text = true, strings.ToLower(r.text+body)
			return r, nil
		}
	}
}

// readMessage appends one message to r. A message is a type, a length that
// counts itself, and a body. Those that open a connection have no type, so the
// zero that their length starts with stands for one.
func (c *postgresClient) readMessage(r *request) (kind byte, body string, err error) {
	const lengthSize = 4
	header, err := c.in.Peek(1 + lengthSize)
	if err != nil {
		return 0, "", err
	}
	kind, lengthAt := header[0], 1
	if kind == 0 {
		lengthAt = 0
	}
	message := make([]byte, lengthAt+int(binary.BigEndian.Uint32(header[lengthAt:])))
	_, err = io.ReadFull(c.in, message)
	r.bytes = append(r.bytes, message...)
	return kind, string(message[lengthAt+lengthSize:]), err
}

// mentions reports whether a request's text has the words, in any letter case
// and whole: "commit" is not in "read committed" or "synchronous_commit".
func mentions(text, words string) bool {
	words = strings.ToLower(words)
	for from := 0; words != ""; from++ {
		i := strings.Index(text[from:], words)
		if i < 0 {
			return false
		}
		if from += i; !insideWord(text, from) && !insideWord(text, from+len(words)) {
			break
		}
	}
	return true
}

func insideWord(text string, i int) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789_"
	return 0 < i && i < len(text) && strings.IndexByte(letters, text[i-1]) >= 0 && strings.IndexByte(letters, text[i]) >= 0
}
