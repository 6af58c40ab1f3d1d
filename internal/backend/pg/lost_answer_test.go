package pg

import (
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"loam/internal/backend"
	bt "loam/internal/backend/backendtest"
)

// lossyProxy passes connections on to the server. Once armed, it drops the answer to a change and cuts off the client.
// The server learns of the cut a moment later.
type lossyProxy struct {
	port  string
	armed atomic.Bool
}

func startLossyProxy(t *testing.T) *lossyProxy {
	listener := bt.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	p := &lossyProxy{}
	_, p.port, _ = net.SplitHostPort(listener.Addr().String())
	address := net.JoinHostPort("127.0.0.1", os.Getenv("PGPORT"))
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, bt.Must(net.Dial("tcp", address)))
		}
	}()
	return p
}

func (p *lossyProxy) serve(client, server net.Conn) {
	defer client.Close()
	go func() {
		_, _ = io.Copy(server, client)
		time.AfterFunc(200*time.Millisecond, func() { server.Close() })
	}()
	for buffer := make([]byte, 1<<16); ; {
		n, err := server.Read(buffer)
		answer := string(buffer[:n])
		changed := strings.Contains(answer, "INSERT 0 1") || strings.Contains(answer, "UPDATE 1") || strings.Contains(answer, "DELETE 1")
		if err != nil || changed && p.armed.Swap(false) {
			return
		}
		_, _ = client.Write(buffer[:n])
	}
}

func testLostAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		change       func(*testing.T, *slot) error
		state, files string
	}{
		"state":    {func(t *testing.T, s *slot) error { return put(t, s, "two") }, "two", "a"},
		"new_file": {func(t *testing.T, s *slot) error { return s.SideFiles().Put(t.Context(), "b", []byte("b")) }, "one", "a b"},
		"removal":  {func(t *testing.T, s *slot) error { return s.SideFiles().Delete(t.Context(), "a") }, "one", ""},
	} {
		t.Run(name, func(t *testing.T) {
			proxy := startLossyProxy(t)
			schema := `schema_name = "lost_` + name + `"`
			ours, theirs := openSlot(t, schema+"\nconn_str = \"port="+proxy.port+`"`), openSlot(t, schema)
			lock(t, ours)
			bt.Must(0, put(t, ours, "one"))
			bt.Must(0, ours.SideFiles().Put(t.Context(), "a", []byte("a")))

			proxy.armed.Store(true)
			if err := c.change(t, ours); err != nil || proxy.armed.Load() {
				t.Fatalf("the change gives %v, and its answer was lost: %t", err, !proxy.armed.Load())
			}
			bt.Must(0, ours.Held(t.Context()))
			_, err := theirs.Lock(t.Context(), backend.NewLockInfo("plan"))
			bt.Fails(t, err, "is locked by loam")
			state, files := bt.Must(theirs.Get(t.Context())).Data, bt.Must(theirs.SideFiles().List(t.Context(), ""))
			if string(state) != c.state || strings.Join(files, " ") != c.files {
				t.Errorf("the state is %q and the side files are %q", state, files)
			}
		})
	}
}
