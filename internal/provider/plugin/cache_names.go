package plugin

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
)

const (
	// namesFile notes, for each variable's name that was ever looked for, whether the package's program has it.
	namesFile = "names-1.json"
	// everyProviderReads is in each program that itself serves as a provider. One without it is compressed,
	// or only starts another program, so that a search of it proves nothing.
	everyProviderReads = "TF_PLUGIN_MAGIC_COOKIE"
)

// mentionedNames returns those of the names that a provider's program may read. Each has two bytes or more.
// A program can be a gigabyte, so it is searched only for names that the notes in dir do not have yet.
func mentionedNames(dir, program string, names []string) ([]string, error) {
	path := filepath.Join(dir, namesFile)
	mentioned := readNames(path)
	fresh := slices.DeleteFunc(append(slices.Clone(names), everyProviderReads), func(name string) bool {
		_, noted := mentioned[name]
		return noted
	})
	if len(fresh) > 0 {
		if !canCache(dir) {
			return nil, errors.New("the result of a search could not be kept")
		}
		found, err := searchFile(program, fresh)
		if err != nil {
			return nil, err
		}
		for _, name := range fresh {
			mentioned[name] = found[name]
		}
		replaceFile(path, func(to io.Writer) error { return json.NewEncoder(to).Encode(mentioned) })
	}
	if !mentioned[everyProviderReads] {
		return names, nil
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !mentioned[name] }), nil
}

// readNames returns no notes if the file is missing or damaged.
func readNames(path string) map[string]bool {
	var mentioned map[string]bool
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &mentioned)
	}
	if err != nil || mentioned == nil {
		return map[string]bool{}
	}
	return mentioned
}

func searchFile(path string, words []string) (map[string]bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return search(constantsOf(file), words, 1<<20)
}

// constantsOf reads the parts of a program that can hold a variable's name. In an ELF file those are the sections of
// data, a fraction of the whole, without Go's table of function names. Of any other file it reads all.
func constantsOf(program *os.File) io.Reader {
	parsed, err := elf.NewFile(program)
	if err != nil {
		return program
	}
	var sections []io.Reader
	for _, section := range parsed.Sections {
		isData := section.Type == elf.SHT_PROGBITS && section.Flags&(elf.SHF_ALLOC|elf.SHF_EXECINSTR) == elf.SHF_ALLOC
		if isData && section.Name != ".gopclntab" {
			sections = append(sections, section.Open())
		}
	}
	return io.MultiReader(sections...)
}

// search finds which of the words, of two bytes or more, a stream holds. It makes one pass for all of them,
// in chunks of the given size, and looks closer only where the next two bytes begin some word.
func search(stream io.Reader, words []string, chunkSize int) (map[string]bool, error) {
	var begins [1 << 16]bool
	byStart := map[uint16][][]byte{}
	longest := 0
	for _, word := range words {
		start := uint16(word[0])<<8 | uint16(word[1])
		begins[start] = true
		byStart[start] = append(byStart[start], []byte(word))
		longest = max(longest, len(word))
	}

	found := map[string]bool{}
	buffer := make([]byte, longest+chunkSize)
	carried := 0 // the end of the last chunk, where a word may have begun
	for {
		size, err := io.ReadFull(stream, buffer[carried:])
		chunk := buffer[:carried+size]
		for i := 0; i+1 < len(chunk); i++ {
			start := uint16(chunk[i])<<8 | uint16(chunk[i+1])
			if !begins[start] {
				continue
			}
			for _, word := range byStart[start] {
				if bytes.HasPrefix(chunk[i:], word) && !found[string(word)] {
					found[string(word)] = true
				}
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return found, nil
		}
		if err != nil {
			return nil, err
		}
		carried = copy(buffer, chunk[len(chunk)-longest:])
	}
}
