package change

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"
)

// A saved plan is the line "loam plan VERSION", then a gzip stream of two JSON documents: the table of values,
// and the body, which refers to values by their place in the table. The body's names are those of the Go fields,
// so renaming one changes the format. A test against testdata/v1.plan fails if that happens.
const (
	fileMagic   = "loam plan "
	fileVersion = "1"
)

// The ways in which a file fails to be a plan that this loam can read.
var (
	ErrNotAPlan      = errors.New("it is not a plan that loam saved")
	ErrTerraformPlan = errors.New("it is a zip archive, as Terraform and OpenTofu save their plans, " +
		"and loam reads only its own")
	ErrVersion = errors.New("it was saved in a format that this version of loam does not know")
	ErrDamaged = errors.New("it is damaged or cut short")
)

type body[T any] struct {
	Plan   *Plan
	Origin T
}

// IsFile reports whether data begins as a saved plan of any version does.
func IsFile(data []byte) bool { return bytes.HasPrefix(data, []byte(fileMagic)) }

// IsTerraformFile reports whether data begins as a plan of Terraform's or OpenTofu's does.
func IsTerraformFile(data []byte) bool { return bytes.HasPrefix(data, []byte("PK\x03\x04")) }

// Encode returns the file that holds a plan and its origin: whatever else the caller needs to apply it, as JSON-able data.
func Encode[T any](p *Plan, origin T) ([]byte, error) {
	// The table comes first, but is known last. Two gzip streams in a row read as one.
	var values valueWriter
	var packedBody bytes.Buffer
	packer, err := gzip.NewWriterLevel(&packedBody, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	err = json.MarshalWrite(packer, body[T]{p, origin}, json.WithMarshalers(values.marshalers()),
		json.OmitZeroStructFields(true), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	err = errors.Join(err, packer.Close())
	if err != nil {
		return nil, fmt.Errorf("encode the plan: %w", err)
	}
	file := bytes.NewBufferString(fileMagic + fileVersion + "\n")
	packer.Reset(file)
	err = json.MarshalWrite(packer, values.table)
	err = errors.Join(err, packer.Close())
	return append(file.Bytes(), packedBody.Bytes()...), err
}

// Decode reads what Encode wrote. Its error wraps one of the errors above.
func Decode[T any](data []byte) (*Plan, T, error) {
	var saved body[T]
	header, packed, _ := bytes.Cut(data, []byte("\n"))
	switch {
	case IsTerraformFile(data):
		return nil, saved.Origin, ErrTerraformPlan
	case !IsFile(data):
		return nil, saved.Origin, ErrNotAPlan
	case string(bytes.TrimSpace(header)) != fileMagic+fileVersion:
		return nil, saved.Origin, ErrVersion
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		data, err = io.ReadAll(unpacker) // all of it, so that the checksum is verified before anything is decoded
	}
	if err == nil {
		err = saved.decode(data)
	}
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return nil, saved.Origin, fmt.Errorf("%w: %w", ErrVersion, err)
	case err != nil:
		return nil, saved.Origin, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return saved.Plan, saved.Origin, nil
}

func (b *body[T]) decode(text []byte) (err error) {
	defer func() { // cty panics on a value that contradicts its type
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	var table valueTable
	if err := json.UnmarshalDecode(decoder, &table); err != nil {
		return err
	}
	values, err := table.decode()
	if err != nil {
		return err
	}
	err = json.UnmarshalDecode(decoder, b, json.WithUnmarshalers(unmarshalers(values)), json.RejectUnknownMembers(true))
	if err != nil {
		return err
	}
	if b.Plan == nil {
		return errors.New("it holds no plan")
	}
	p := b.Plan
	nullResource := slices.Contains(p.Resources, nil) || slices.Contains(p.Drift, nil)
	if nullResource || slices.Contains(p.Outputs, nil) || slices.Contains(p.Invocations, nil) {
		return errors.New("one of its changes is null")
	}
	return nil
}
