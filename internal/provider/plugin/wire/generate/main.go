// Command generate writes wire.pb.go from the protocol definition in the terraform-plugin-go module. It needs no protoc.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/pluginpb"
)

// The file and its package get new names, because a program that also links terraform-plugin-go
// would panic on registering the same ones twice.
const fileName = "loam/wire.proto"

// unused matches the messages that the client has no use for.
const unused = `StateStore|StateByte|ChunkMeta|ockState$|^GetStates|^DeleteState|` +
	`^GetMetadata|^GetFunctions|^GenerateResourceConfig|^StopProvider`

// additions are the fields of protocol 6.11 that terraform-plugin-go's definition lacks, each after the line that opens
// its message.
var additions = map[string]string{
	`message Block \{`:              "bool computed = 8;",
	`message ClientCapabilities \{`: "bool store_planned_private = 3; bool computed_blocks_allowed = 4;",

	`message PlanResourceChange \{\s*message Request \{`: "bytes planned_private = 9;",
}

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/hashicorp/terraform-plugin-go/tfprotov6").Output()
	if err != nil {
		return fmt.Errorf("find terraform-plugin-go: %w", err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "internal", "tfplugin6", "tfplugin6.proto"))
	if err != nil {
		return err
	}
	definition := strings.Replace(string(source), "package tfplugin6;", "package loam.wire;", 1)
	for opening, fields := range additions {
		definition = regexp.MustCompile(opening).ReplaceAllString(definition, "$0 "+fields)
	}
	provisioners, err := provisionerMessages(filepath.Dir(strings.TrimSpace(string(dir))))
	if err != nil {
		return err
	}
	file, err := compile(definition + provisioners)
	if err != nil {
		return err
	}
	plugin, err := protogen.Options{}.New(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{fileName},
		ProtoFile: []*descriptorpb.FileDescriptorProto{
			protodesc.ToFileDescriptorProto(timestamppb.File_google_protobuf_timestamp_proto), file,
		},
	})
	if err != nil {
		return err
	}
	code, err := gengo.GenerateFile(plugin, plugin.FilesByPath[fileName]).Content()
	if err != nil {
		return err
	}
	licence, _, found := bytes.Cut(source, []byte("\n\n"))
	if !found || !bytes.Contains(licence, []byte("SPDX")) {
		return errors.New("the protocol definition no longer starts with its licence notice")
	}
	return os.WriteFile("wire.pb.go", slices.Concat(licence, []byte("\n\n"), code), 0o644)
}

// provisionerMessages returns the messages of provisioners, which only protocol 5 has.
func provisionerMessages(module string) (string, error) {
	source, err := os.ReadFile(filepath.Join(module, "tfprotov5", "internal", "tfplugin5", "tfplugin5.proto"))
	messages := regexp.MustCompile(`(?ms)^message \w*Provision\w* \{.*?^\}`).FindAllString(string(source), -1)
	return strings.Join(messages, "\n"), err
}

func compile(source string) (*descriptorpb.FileDescriptorProto, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		Accessor: protocompile.SourceAccessorFromMap(map[string]string{fileName: source}),
	})}
	files, err := compiler.Compile(context.Background(), fileName)
	if err != nil {
		return nil, err
	}
	file := protodesc.ToFileDescriptorProto(files[0])
	file.Options.GoPackage = new("loam/internal/provider/plugin/wire")
	file.Service = nil
	pattern := regexp.MustCompile(unused)
	file.MessageType = slices.DeleteFunc(file.MessageType, func(m *descriptorpb.DescriptorProto) bool {
		return pattern.MatchString(m.GetName())
	})
	return file, nil
}
