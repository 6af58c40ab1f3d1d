package funcs

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// builtins lists every function of Terraform and OpenTofu. Templates will call the functions in table.
func builtins(o Options, table map[string]function.Function) []builtin {
	disk, regex := disk{o.BaseDir, o.Reading}, &patterns{}
	inHex, inBase64 := hex.EncodeToString, base64.StdEncoding.EncodeToString
	templates := templates{disk: disk, table: table, parsed: &memo[source, parsedTemplate]{}}
	return slices.Concat(templates.builtins(), assumptions(), []builtin{
		{"abs", stdlib.AbsoluteFunc, "A number without its sign."},
		{"abspath", onString("path", disk.absolute), "A path made absolute, with forward slashes."},
		{"alltrue", truth(false), "Whether every element is true; so it is for an empty list."},
		{"anytrue", truth(true), "Whether at least one element is true."},
		{"base64decode", onString("str", decodeBase64), "The UTF-8 text that a Base64 string holds."},
		{"base64encode", onString("str", sure(encodeBase64)), "A string's UTF-8 bytes in Base64."},
		{"base64gunzip", onString("str", gunzipBase64), "The text in gzip data that is given in Base64."},
		{"base64gzip", onString("str", sure(gzipBase64)), "A string compressed with gzip, in Base64."},
		{"base64sha256", stringHash(sha256.New, inBase64), "The SHA-256 digest of a string, in Base64."},
		{"base64sha512", stringHash(sha512.New, inBase64), "The SHA-512 digest of a string, in Base64."},
		{"basename", onString("path", sure(filepath.Base)), "The last part of a path."},
		{
			"bcrypt", o.impure(bcryptHash()),
			"A bcrypt hash of a string, with a new salt each time; the cost is 10 unless given.",
		},
		{"can", tryfunc.CanFunc, "Whether an expression evaluates without an error."},
		{"ceil", stdlib.CeilFunc, "A number rounded up to a whole one."},
		{"chomp", stdlib.ChompFunc, "A string without the line breaks at its end."},
		{"chunklist", stdlib.ChunklistFunc, "A list cut into lists of a given size."},
		{"cidrcontains", cidrContains(), "Whether a network holds an address, or all of another network."},
		{"cidrhost", cidrHost(), "The address of a numbered host in a network; negative numbers count from the end."},
		{"cidrnetmask", onString("prefix", cidrNetmask), "The dotted mask of an IPv4 network."},
		{"cidrsubnet", cidrSubnet(), "A numbered subnet whose prefix is longer by some bits."},
		{"cidrsubnets", cidrSubnets(), "Subnets one after another, each with a prefix longer by the given bits."},
		{"coalesce", coalesce(), "The first argument that is neither null nor an empty string."},
		{"coalescelist", stdlib.CoalesceListFunc, "The first list that has an element."},
		{"compact", stdlib.CompactFunc, "A list of strings without its null and empty ones."},
		{"concat", stdlib.ConcatFunc, "Several lists joined into one."},
		{"contains", contains(), "Whether a list or set holds a value."},
		{"convert", convertTo(), "A value converted to a type constraint."},
		{"csvdecode", decodeCSV(), "The rows of CSV text as objects, named by its first line."},
		{"dirname", onString("path", sure(filepath.Dir)), "A path without its last part."},
		{"distinct", distinct(), "A list with only the first of each repeated element."},
		{"element", element(), "The element at an index, which wraps around at either end."},
		{"endswith", onTwoStrings("suffix", strings.HasSuffix), "Whether a string ends with another."},
		{"ephemeralasnull", ephemeralAsNull(), "A value with null in place of each ephemeral part."},
		{"file", onString("path", disk.text), "The text of a UTF-8 file."},
		{"filebase64", onString("path", disk.base64), "The bytes of a file, in Base64."},
		{"filebase64sha256", disk.hash(sha256.New, inBase64), "The SHA-256 digest of a file, in Base64."},
		{"filebase64sha512", disk.hash(sha512.New, inBase64), "The SHA-512 digest of a file, in Base64."},
		{"fileexists", strict(cty.Bool, disk.exists, text("path")), "Whether there is a file at a path."},
		{"filemd5", disk.hash(md5.New, inHex), "The MD5 digest of a file, in hexadecimal."},
		{
			"fileset", strict(cty.Set(cty.String), disk.glob, text("path"), text("pattern")),
			"The files under a directory that match a pattern.",
		},
		{"filesha1", disk.hash(sha1.New, inHex), "The SHA-1 digest of a file, in hexadecimal."},
		{"filesha256", disk.hash(sha256.New, inHex), "The SHA-256 digest of a file, in hexadecimal."},
		{"filesha512", disk.hash(sha512.New, inHex), "The SHA-512 digest of a file, in hexadecimal."},
		{"flatten", stdlib.FlattenFunc, "The elements of nested lists and sets, in one list."},
		{"floor", stdlib.FloorFunc, "A number rounded down to a whole one."},
		{"format", guarded(stdlib.FormatFunc, narrowFormat), "Values written into a string by verbs such as %s and %d."},
		{"formatdate", stdlib.FormatDateFunc, "An RFC 3339 timestamp in another layout."},
		{
			"formatlist", guarded(stdlib.FormatListFunc, narrowFormat),
			"format applied to each element of lists that are equally long.",
		},
		{"indent", guarded(stdlib.IndentFunc, sensibleIndent), "A string with spaces before each line but the first."},
		{"index", index(), "The position of a value's first occurrence in a list."},
		{"issensitive", isSensitive(), "Whether a value as a whole is sensitive."},
		{"join", guarded(stdlib.JoinFunc, smallJoin), "The strings of a list with a separator between them."},
		{"jsondecode", decodeJSON(), "The value that JSON text stands for."},
		{"jsonencode", encodeJSON(), "A value as compact JSON."},
		{"keys", stdlib.KeysFunc, "The keys of a map or object, sorted."},
		{"length", length(), "The number of elements, attributes or characters."},
		{"log", guarded(stdlib.LogFunc, realLogarithm), "The logarithm of a number to a base."},
		{"lookup", lookup(), "The element of a map with a key, or a default if there is none."},
		{"lower", stdlib.LowerFunc, "A string in lower case."},
		{"matchkeys", matchKeys(), "The values whose counterparts in a list of keys are in a third list."},
		{"max", stdlib.MaxFunc, "The greatest of some numbers."},
		{"md5", stringHash(md5.New, inHex), "The MD5 digest of a string, in hexadecimal."},
		{"merge", stdlib.MergeFunc, "Maps or objects joined into one; of equal keys the last wins."},
		{"min", stdlib.MinFunc, "The least of some numbers."},
		{"nonsensitive", nonsensitive(), "A value that is no longer hidden."},
		{"one", one(), "The only element of a list or set, or null if it is empty."},
		{"parseint", stdlib.ParseIntFunc, "The whole number that a string spells in a base from 2 to 62."},
		{"pathexpand", onString("path", expandHome), "A path with the home directory in place of a leading ~."},
		{"plantimestamp", planTimestamp(o.PlanTime), "The time at which the plan was made, in RFC 3339."},
		{"pow", guarded(stdlib.PowFunc, realPower), "A number raised to a power."},
		{"range", stdlib.RangeFunc, "Numbers from a start up to a limit, by a step; at most 1024 of them."},
		{"regex", regex.first(), "The first match of a regular expression, or its groups."},
		{"regexall", regex.all(), "Every match of a regular expression, or their groups."},
		{"replace", replace(regex), "A string with each occurrence of a substring, or of a /regular expression/, replaced."},
		{"reverse", stdlib.ReverseListFunc, "A list in the opposite order."},
		{
			"rsadecrypt", strict(cty.String, rsaDecrypt, text("ciphertext"), text("privatekey")),
			"The text in a Base64 RSA ciphertext with PKCS #1 v1.5 padding.",
		},
		{"sensitive", sensitive(), "A value that is hidden wherever it would be shown."},
		{"setintersection", stdlib.SetIntersectionFunc, "The elements that all the sets have."},
		{"setproduct", guarded(stdlib.SetProductFunc, smallProduct), "Every way to take one element from each list or set."},
		{"setsubtract", stdlib.SetSubtractFunc, "The elements of one set that another lacks."},
		{"setunion", stdlib.SetUnionFunc, "The elements that any of the sets has."},
		{"sha1", stringHash(sha1.New, inHex), "The SHA-1 digest of a string, in hexadecimal."},
		{"sha256", stringHash(sha256.New, inHex), "The SHA-256 digest of a string, in hexadecimal."},
		{"sha512", stringHash(sha512.New, inHex), "The SHA-512 digest of a string, in hexadecimal."},
		{"signum", stdlib.SignumFunc, "-1, 0 or 1, by the sign of a number."},
		{"slice", stdlib.SliceFunc, "The elements from one index up to, but not including, another."},
		{"sort", stdlib.SortFunc, "A list of strings in the order of their code points."},
		{"split", stdlib.SplitFunc, "The parts of a string between separators."},
		{"startswith", startsWith(), "Whether a string begins with another."},
		{"strcontains", onTwoStrings("substr", strings.Contains), "Whether a string has another inside it."},
		{"strrev", stdlib.ReverseFunc, "The characters of a string in the opposite order."},
		{"substr", stdlib.SubstrFunc, "Some characters of a string, by offset and length."},
		{"sum", sum(), "The total of a list or set of numbers."},
		{
			"textdecodebase64", strict(cty.String, decodeText, text("source"), text("encoding")),
			"The text that Base64 bytes stand for in a character encoding.",
		},
		{
			"textencodebase64", strict(cty.String, encodeText, text("string"), text("encoding")),
			"A string's bytes in a character encoding, in Base64.",
		},
		{"timeadd", stdlib.TimeAddFunc, "A timestamp moved by a duration such as 1h30m."},
		{
			"timecmp", strict(cty.Number, compareTimes, text("timestamp_a"), text("timestamp_b")),
			"-1, 0 or 1 as one timestamp is before, at or after another.",
		},
		{"timestamp", o.impure(strict(cty.String, timestamp)), "The current time, in RFC 3339."},
		{"title", stdlib.TitleFunc, "A string with the first letter of each word in upper case."},
		{"tobool", to(cty.Bool), "A value converted to a bool."},
		{"tolist", to(cty.List(cty.DynamicPseudoType)), "A value converted to a list."},
		{"tomap", to(cty.Map(cty.DynamicPseudoType)), "A value converted to a map."},
		{"tonumber", to(cty.Number), "A value converted to a number."},
		{"toset", to(cty.Set(cty.DynamicPseudoType)), "A value converted to a set."},
		{"tostring", to(cty.String), "A value converted to a string."},
		{"transpose", transpose(), "A map of lists of strings with its keys and values swapped."},
		{"trim", stdlib.TrimFunc, "A string without the given characters at either end."},
		{"trimprefix", stdlib.TrimPrefixFunc, "A string without a prefix, if it has it."},
		{"trimspace", stdlib.TrimSpaceFunc, "A string without white space at either end."},
		{"trimsuffix", stdlib.TrimSuffixFunc, "A string without a suffix, if it has it."},
		{"try", tryfunc.TryFunc, "The first of some expressions that evaluates without an error."},
		{"upper", stdlib.UpperFunc, "A string in upper case."},
		{"urldecode", onString("str", url.QueryUnescape), "A string with the escapes of a URL's query undone."},
		{"urlencode", onString("str", sure(url.QueryEscape)), "A string escaped for a URL's query."},
		{"uuid", o.impure(strict(cty.String, randomUUID)), "A new random UUID."},
		{
			"uuidv5", strict(cty.String, namedUUID, text("namespace"), text("name")),
			"The UUID of a name in a namespace: dns, url, oid, x500 or a UUID.",
		},
		{"values", stdlib.ValuesFunc, "The values of a map or object, in the order of their keys."},
		{"yamldecode", decodeYAML(), "The value that one YAML document stands for."},
		{"yamlencode", yaml.YAMLEncodeFunc, "A value as YAML in block style."},
		{"zipmap", stdlib.ZipmapFunc, "A map made from a list of keys and a list of values."},
	})
}

func (o Options) impure(f function.Function) function.Function {
	if o.Planning {
		return function.Unpredictable(f)
	}
	return f
}
