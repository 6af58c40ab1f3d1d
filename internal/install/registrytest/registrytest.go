// Package registrytest gives tests one HTTPS server on loopback that is a provider registry,
// a network mirror (under /mirror/) and a module registry.
package registrytest

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// OtherPlatform is the one that every release has beside this machine's.
const OtherPlatform = "plan9_arm"

// Fault spoils an answer: an HTTP status, or one of the constants.
type Fault string

// The faults that are no status.
const (
	Corrupt  Fault = "corrupt"  // one byte differs
	Truncate Fault = "truncate" // the connection closes half way
	Stranger Fault = "stranger" // a good signature by a key that is not listed
)

// Server holds all that it serves in memory.
type Server struct {
	*httptest.Server
	key *openpgp.Entity

	mu       sync.Mutex
	files    map[string][]byte
	versions map[string][]string
	faulty   *regexp.Regexp
	fault    Fault
	times    int
	log      []string
}

// signedAt is long past, and the keys expired a day later, as those of real releases have.
func signedAt() *packet.Config {
	return &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, KeyLifetimeSecs: 86400, Time: func() time.Time {
		return time.Unix(1_600_000_000, 0)
	}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() *openpgp.Entity { return must(openpgp.NewEntity("Acme", "", "", signedAt())) }

func sign(key *openpgp.Entity, data []byte) []byte {
	var signature bytes.Buffer
	return must(&signature, openpgp.DetachSign(&signature, key, bytes.NewReader(data), signedAt())).Bytes()
}

// New starts a server, which must be closed.
func New() *Server {
	s := &Server{key: newKey(), files: map[string][]byte{}, versions: map[string][]string{}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.Config.ErrorLog = log.New(io.Discard, "", 0) // a client may leave in the middle of a handshake
	s.StartTLS()
	s.document("/.well-known/terraform.json", object{"providers.v1": "/providers/", "modules.v1": "/modules/"})
	return s
}

// Certificate is what SSL_CERT_FILE must hold for the server to be trusted.
func (s *Server) Certificate() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Server.Certificate().Raw})
}

// Zip packs files, by their names.
func Zip(files map[string]string) []byte {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(must(writer.CreateHeader(&zip.FileHeader{Name: name})).Write([]byte(files[name])))
	}
	return must(&packed, writer.Close()).Bytes()
}

// Put serves data at a path.
func (s *Server) Put(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[path] = data
}

type object = map[string]any

func (s *Server) document(path string, value object) { s.Put(path, must(json.Marshal(value))) }

func (s *Server) addVersion(name, version string) (listed []object, keyed object) {
	s.versions[name] = append(s.versions[name], version)
	keyed = object{}
	for _, version := range s.versions[name] {
		listed, keyed[version] = append(listed, object{"version": version}), object{}
	}
	return listed, keyed
}

// Publish adds a release of the provider NAMESPACE/TYPE, which the mirror has under example.com.
// Its program is a text that tells the version, the platform and the flavour.
func (s *Server) Publish(name, version, flavour string) {
	var key, sums bytes.Buffer
	armored := must(armor.Encode(&key, openpgp.PublicKeyType, nil))
	must(0, s.key.Serialize(armored))
	must(0, armored.Close())
	program := "terraform-provider-" + name[strings.IndexByte(name, '/')+1:]
	folder, archives := "/files/"+name+"/"+version+"/", object{}
	var platforms []object
	for _, platform := range []string{runtime.GOOS + "_" + runtime.GOARCH, OtherPlatform} {
		file := fmt.Sprintf("%s_%s_%s.zip", program, version, platform)
		packed := Zip(map[string]string{
			program: strings.Repeat(strings.TrimSpace(version+" "+platform+" "+flavour)+"\n", 100), "docs/": "",
			"docs/README": "hello\n",
		})
		sum := fmt.Sprintf("%x", sha256.Sum256(packed))
		fmt.Fprintf(&sums, "%s  %s\n", sum, file)
		s.Put(folder+file, packed)
		archives[platform] = object{"url": folder + file, "hashes": []string{"zh:" + sum}}
		system, arch, _ := strings.Cut(platform, "_")
		platforms = append(platforms, object{"os": system, "arch": arch})
		s.document(fmt.Sprintf("/providers/%s/%s/download/%s/%s", name, version, system, arch), object{
			"protocols": []string{"6.0"}, "os": system, "arch": arch, "filename": file, "download_url": folder + file,
			"shasum":      sum,
			"shasums_url": folder + "SUMS", "shasums_signature_url": folder + "SUMS.sig",
			"signing_keys": object{"gpg_public_keys": []object{{"ascii_armor": key.String()}}},
		})
	}
	s.Put(folder+"SUMS", sums.Bytes())
	s.Put(folder+"SUMS.sig", sign(s.key, sums.Bytes()))
	listed, keyed := s.addVersion(name, version)
	for _, item := range listed {
		item["platforms"] = platforms
	}
	s.document("/providers/"+name+"/versions", object{"versions": listed})
	s.document("/mirror/example.com/"+name+"/index.json", object{"versions": keyed})
	s.document("/mirror/example.com/"+name+"/"+version+".json", object{"archives": archives})
}

// Amend sets a member of the JSON document at a path.
func (s *Server) Amend(path, member string, value json.RawMessage) {
	var document object
	s.mu.Lock()
	data := s.files[path]
	s.mu.Unlock()
	must(0, json.Unmarshal(data, &document))
	document[member] = value
	s.document(path, document)
}

// Warn adds a warning to the list of a provider's versions, until its next release.
func (s *Server) Warn(name, warning string) {
	s.Amend("/providers/"+name+"/versions", "warnings", must(json.Marshal([]string{warning})))
}

// PublishModule adds a release of the module NAMESPACE/NAME/SYSTEM, in an archive that has a top folder.
func (s *Server) PublishModule(name, version string, files map[string]string) {
	nested := map[string]string{"top/VERSION": version + "\n"}
	for file, content := range files {
		nested["top/"+file] = content
	}
	path := "/files/" + name + "/" + version + ".zip"
	s.Put(path, Zip(nested))
	listed, _ := s.addVersion(name, version)
	s.document("/modules/"+name+"/versions", object{"modules": []object{{"versions": listed}}})
	s.document("/modules/"+name+"/"+version+"/download", object{"location": path + "//*"})
}

// Spoil applies a fault to that many of the next answers whose path matches, in place of any earlier fault.
func (s *Server) Spoil(pattern string, fault Fault, times int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faulty, s.fault, s.times = regexp.MustCompile(pattern), fault, times
}

// Requests returns the requests since it was last called: the path, and any Range and Authorization.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.log
	s.log = nil
	return requests
}

func (s *Server) answer(r *http.Request) (data []byte, fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	words := strings.Fields(r.URL.Path + " " + r.Header.Get("Range") + " " + r.Header.Get("Authorization"))
	s.log = append(s.log, strings.Join(words, " "))
	data, found := s.files[r.URL.Path]
	if !found {
		return nil, "404"
	}
	if s.times > 0 && s.faulty.MatchString(r.URL.Path) {
		s.times, fault = s.times-1, s.fault
	}
	switch fault {
	case Corrupt:
		data = bytes.Clone(data)
		data[len(data)/2] ^= 1
	case Stranger:
		data = sign(newKey(), s.files[strings.TrimSuffix(r.URL.Path, ".sig")])
	}
	return data, fault
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	data, fault := s.answer(r)
	if status, err := strconv.Atoi(string(fault)); err == nil {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(status)
		return
	}
	if fault != Truncate {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = w.Write(data[:len(data)/2])
}

// Silent is an install.Reporter that reports nothing.
type Silent struct{}

// Say drops a message.
func (Silent) Say(string, ...any) {}

// Transfer drops the progress of a download.
func (Silent) Transfer(string, int64, int64) {}

// EndTransfer drops the end of a download.
func (Silent) EndTransfer(string) {}
