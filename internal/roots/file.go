package roots

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"

	"loam/internal/engine/change"
)

// The saved plan of a set is the line "loam roots VERSION", then a gzip stream of one JSON document.
// A test fails if the format changes.
const (
	fileMagic   = "loam roots "
	fileVersion = "1"
)

// savedSet holds nothing secret outside the plans of its roots, which may be encrypted.
type savedSet struct {
	Roots          []savedRoot `json:"roots"`
	LeftOut        []string    `json:"left_out,omitempty"`
	OtherVariables []string    `json:"other_variables,omitempty"` // those that the roots left out declare
}

type savedRoot struct {
	Name       string      `json:"name"`
	Path       string      `json:"path"`
	Workspace  string      `json:"workspace,omitempty"`
	OwnData    bool        `json:"own_data,omitzero"`
	VarFiles   []string    `json:"var_files,omitempty"`
	DependsOn  []string    `json:"depends_on,omitempty"`
	Reads      []savedRead `json:"reads,omitempty"`
	ReadersLag bool        `json:"readers_lag,omitempty"`
	KeyOf      string      `json:"key_of,omitempty"` // the root whose key encrypts the plan, if not its own
	Plan       []byte      `json:"plan"`             // as the root would save it alone
}

// savedRead is one terraform_remote_state block's read of a root.
type savedRead struct {
	Block string `json:"block"`
	Root  string `json:"root"`
}

// IsPlanFile reports whether a file begins as the saved plan of a set does, of any version.
// It leaves alone what can be read only once, such as a pipe.
func IsPlanFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(fileMagic)))) // whoever reads it next reports an error
	return string(start) == fileMagic
}

func (saved savedSet) encode() ([]byte, error) {
	file := bytes.NewBufferString(fileMagic + fileVersion + "\n")
	packer := gzip.NewWriter(file)
	err := json.MarshalWrite(packer, saved)
	err = errors.Join(err, packer.Close())
	return file.Bytes(), err
}

// decodeSet reads what encode wrote. Its error wraps one of those of package change.
func decodeSet(data []byte) (saved savedSet, _ error) {
	header, packed, _ := bytes.Cut(data, []byte("\n"))
	switch {
	case !bytes.HasPrefix(header, []byte(fileMagic)):
		return saved, errors.New("it is not a plan that loam saved with -all")
	case string(bytes.TrimSpace(header)) != fileMagic+fileVersion:
		return saved, change.ErrVersion
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		data, err = io.ReadAll(unpacker) // whole, so that the checksum is verified before anything is believed
	}
	if err == nil {
		err = json.Unmarshal(data, &saved, json.RejectUnknownMembers(true))
	}
	if err == nil {
		err = saved.check()
	}
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return saved, fmt.Errorf("%w: %w", change.ErrVersion, err)
	case err != nil:
		return saved, fmt.Errorf("%w: %w", change.ErrDamaged, err)
	}
	return saved, nil
}

// check makes sure that each root has a name of its own, and that every key can be found.
func (saved savedSet) check() error {
	held := map[string]bool{}
	for _, root := range saved.Roots {
		if held[root.Name] || root.Name == "" {
			return fmt.Errorf("the name %q does not tell one root from the others", root.Name)
		}
		held[root.Name] = true
	}
	for _, root := range saved.Roots {
		if root.KeyOf != "" && !held[root.KeyOf] {
			return fmt.Errorf("it lacks %s, whose key it needs", root.KeyOf)
		}
	}
	return nil
}
