version: "2"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [loam]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, nolintlint, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: indent-error-flow
        - name: package-comments
        - name: superfluous-else
        - name: var-naming
    nolintlint:
      require-explanation: true
      require-specific: true
    # The layers of docs/architecture.md: imports point down, and no wing imports another.
    depguard:
      rules:
        black-boxes:
          deny:
            - { pkg: github.com/hashicorp/terraform/, desc: Terraform and OpenTofu are black boxes }
            - { pkg: github.com/opentofu/opentofu, desc: Terraform and OpenTofu are black boxes }
        grpc:
          files: ["**/internal/**", "!**/internal/provider/{plugin,providertest}/**", "!$test"]
          deny:
            - { pkg: google.golang.org/grpc, desc: only provider/plugin speaks gRPC }
        below-the-commands:
          files: ["**/internal/**", "!**/internal/cli/**", "!$test"]
          deny:
            - { pkg: loam/internal/cli, desc: nothing imports the commands }
        roots:
          files: ["**/internal/roots/**", "!$test"]
          deny:
            - { pkg: loam/internal/view, desc: package roots prints nothing }
            - { pkg: loam/internal/remote, desc: a set of roots runs here }
            - { pkg: loam/internal/server, desc: imports point down }
            - { pkg: loam/internal/worker, desc: imports point down }
        project:
          files: ["**/internal/project/**", "!$test"]
          deny:
            - { pkg: loam/internal/roots, desc: imports point down }
            - { pkg: loam/internal/remote, desc: imports point down }
            - { pkg: loam/internal/server, desc: imports point down }
            - { pkg: loam/internal/worker, desc: imports point down }
        parts-of-a-project:
          files: ["**/internal/project/{backends,deps,planfile,variables}/**", "!$test"]
          deny:
            - { pkg: loam/internal/project/backends, desc: only package project joins its parts }
            - { pkg: loam/internal/project/deps, desc: only package project joins its parts }
            - { pkg: loam/internal/project/planfile, desc: only package project joins its parts }
            - { pkg: loam/internal/project/variables, desc: only package project joins its parts }
        below-project:
          files: ["**/internal/view/**", "**/internal/refactor/**", "!$test"]
          deny: &upper
            - { pkg: loam/internal/roots, desc: imports point down }
            - { pkg: loam/internal/project, desc: imports point down }
            - { pkg: loam/internal/remote, desc: imports point down }
            - { pkg: loam/internal/server, desc: imports point down }
            - { pkg: loam/internal/worker, desc: imports point down }
        wings-and-ground:
          files: ["**/internal/{engine,lang,provider,store,backend,install,state,crypt,settings,addr,diag,mark,parts,limit,syntax,fsutil,git,rest,arguments,*auth,version}/**", "!$test"]
          deny: *upper
        no-views:
          files: ["**/internal/{engine,lang,provider,store,backend,install,state,crypt,settings,addr,diag,mark,parts,limit,syntax,fsutil,git,rest,arguments,*auth,version}/**", "!$test"]
          deny:
            - { pkg: loam/internal/view, desc: imports point down }
            - { pkg: loam/internal/refactor, desc: imports point down }
        not-deciding:
          files: ["**/internal/{store,backend,install,state,crypt,settings,addr,diag,mark,parts,limit,syntax,fsutil,git,rest,arguments,*auth,version}/**", "!$test"]
          deny:
            - { pkg: loam/internal/engine, desc: no wing imports another }
            - { pkg: loam/internal/lang, desc: no wing imports another }
            - { pkg: loam/internal/provider, desc: no wing imports another }
        not-remembering:
          files: ["**/internal/{engine,lang,provider,install,state,crypt,settings,addr,diag,mark,parts,limit,syntax,fsutil,git,rest,arguments,*auth,version}/**", "!$test"]
          deny:
            - { pkg: loam/internal/store, desc: no wing imports another }
            - { pkg: loam/internal/backend, desc: no wing imports another }
        not-fetching:
          files: ["**/internal/{engine,lang,provider,store,backend,state,crypt,settings,addr,diag,mark,parts,limit,syntax,fsutil,git,rest,arguments,*auth,version}/**", "!$test"]
          deny:
            - { pkg: loam/internal/install, desc: no wing imports another }
        worker:
          files: ["**/internal/worker/**", "!$test"]
          deny:
            - { pkg: loam/internal/server, desc: a worker knows the server only by its API }
        server:
          files: ["**/internal/server/**", "!$test"]
          deny:
            - { pkg: loam/internal/engine, desc: the server executes nobody's code }
            - { pkg: loam/internal/project, desc: the server executes nobody's code }
            - { pkg: loam/internal/roots, desc: the server executes nobody's code }
        server-processes: # but for the child in which it loads a commit's configuration, and a test's Gitea
          files: ["**/internal/server/**", "!**/vcs/tree/child.go", "!**/servertest/**", "!$test"]
          deny:
            - { pkg: os/exec, desc: the server executes nobody's code }
        server-rules:
          files: ["**/internal/server/{accounts,workspaces,states,runs,vcs,policy,variables}/**", "!$test"]
          deny:
            - { pkg: database/sql, desc: only server/db holds SQL }
            - { pkg: loam/internal/server/gate, desc: the rules know no protocol }
        plan:
          files: ["**/internal/engine/plan/**", "!$test"]
          deny:
            - { pkg: loam/internal/engine/apply, desc: a plan reaches the apply only as package change }
        apply:
          files: ["**/internal/engine/apply/**", "!$test"]
          deny:
            - { pkg: loam/internal/engine/plan, desc: a plan reaches the apply only as package change }
