package plugin

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWhenAnAcceptedConfigurationIsShared(t *testing.T) {
	for name, c := range map[string]struct {
		region      string // of the second project
		fileIn      []int  // the projects that have a file named "north"
		environment []string
		asked       bool
	}{
		"the same":                           {region: "north"},
		"another":                            {region: "south", asked: true},
		"naming a file of the first":         {region: "north", fileIn: []int{0}, asked: true},
		"naming a file of the second":        {region: "north", fileIn: []int{1}, asked: true},
		"naming a file of each":              {region: "north", fileIn: []int{0, 1}, asked: true},
		"with a variable that names no file": {region: "north", environment: []string{"KEY=key"}},
		"with a variable that names a file":  {region: "north", environment: []string{"KEY=."}, asked: true},
	} {
		t.Run(name, func(t *testing.T) {
			var shared SharedSchemas
			opts := cached(t, legacy)
			opts.Environ = append([]string{"HOME=" + t.TempDir()}, c.environment...)
			var clients []*client
			for range 2 {
				opts.Dir = t.TempDir()
				f := shared.New(opts)
				t.Cleanup(f.Close)
				p, err := f.Start(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(p.Close)
				clients = append(clients, p.(*client))
			}
			for _, i := range c.fileIn {
				if err := os.WriteFile(filepath.Join(clients[i].factory.Dir, "north"), nil, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			validate := func(p *client, region string) bool {
				config := with(p.schemas.Config().Block, values{"dir": text("objects"), "region": text(region)})
				return !p.ValidateProvider(t.Context(), config).HasErrors()
			}
			equal(t, validate(clients[0], "north"), true)
			clients[1].Close() // so that asking it fails
			equal(t, !validate(clients[1], c.region), c.asked)
		})
	}
}

func TestTheProcessesOfOneProjectShareTheirVerdicts(t *testing.T) {
	f := New(options(legacy))
	t.Cleanup(f.Close)
	var clients []*client
	for range 2 {
		p, err := f.Start(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(p.Close)
		clients = append(clients, p.(*client))
	}
	validate := func(p *client, region string) bool {
		config := with(p.schemas.Config().Block, values{"dir": text("objects"), "region": text(region)})
		return !p.ValidateProvider(t.Context(), config).HasErrors()
	}
	equal(t, validate(clients[0], "north"), true)
	clients[1].Close() // so that asking it fails
	equal(t, validate(clients[1], "north"), true)
	equal(t, validate(clients[1], "south"), false)
}
