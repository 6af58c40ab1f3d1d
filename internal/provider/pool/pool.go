// Package pool owns the processes of the providers that one configuration uses: it starts them when they are
// first needed, and stops and ends them together. It knows nothing of what they are asked.
package pool

import (
	"context"
	"maps"
	"slices"
	"sync"

	"loam/internal/addr"
	"loam/internal/provider"
)

// Pool is the running providers of one configuration. It is safe for concurrent use.
type Pool struct {
	find func(addr.Provider) (provider.Factory, error)

	mu      sync.Mutex
	members map[addr.Provider]*member
}

// member is one provider with the processes that run it. The first process serves validation and functions
// all along, and is also the first to be configured, so that most commands start only one.
type member struct {
	factory func() (provider.Factory, error)

	starting sync.Mutex
	first    provider.Provider
	firstErr error

	mu      sync.Mutex
	opened  provider.Factory
	claimed bool
	started []provider.Provider
	spares  []func() (provider.Provider, error) // each waits for a process that Prepare has begun to start
}

// New returns a pool that asks find, once, for each provider that is needed.
func New(find func(addr.Provider) (provider.Factory, error)) *Pool {
	return &Pool{find: find, members: map[addr.Provider]*member{}}
}

func (p *Pool) member(source addr.Provider) *member {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.members[source]; m != nil {
		return m
	}
	m := &member{}
	m.factory = sync.OnceValues(func() (provider.Factory, error) {
		factory, err := p.find(source)
		if err != nil {
			return nil, err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.opened = factory
		return factory, nil
	})
	p.members[source] = m
	return m
}

// Factory returns a provider's package, which has its schemas.
func (p *Pool) Factory(source addr.Provider) (provider.Factory, error) {
	return p.member(source).factory()
}

// Shared returns a process for calls that need no configuration.
func (p *Pool) Shared(ctx context.Context, source addr.Provider) (provider.Provider, error) {
	m := p.member(source)
	m.starting.Lock()
	defer m.starting.Unlock()
	// One that was given an unknown configuration may have crashed on it, which the plan has excused.
	if m.firstErr == nil && (m.first == nil || m.first.Lost()) {
		m.first, m.firstErr = m.start(ctx)
	}
	return m.first, m.firstErr
}

// Prepare begins to start the processes for so many claims, apart from the first process.
func (p *Pool) Prepare(ctx context.Context, source addr.Provider, claims int) {
	m := p.member(source)
	m.mu.Lock()
	defer m.mu.Unlock()
	for range claims - 1 {
		var (
			starting sync.WaitGroup
			process  provider.Provider
			err      error
		)
		starting.Go(func() { process, err = m.start(ctx) })
		m.spares = append(m.spares, func() (provider.Provider, error) {
			starting.Wait()
			return process, err
		})
	}
}

// Claim returns a process that nobody else will configure.
func (p *Pool) Claim(ctx context.Context, source addr.Provider) (provider.Provider, error) {
	m := p.member(source)
	m.mu.Lock()
	taken := m.claimed
	m.claimed = true
	m.mu.Unlock()
	if !taken {
		return p.Shared(ctx, source)
	}
	if spare := m.takeSpare(); spare != nil {
		return spare()
	}
	return m.start(ctx)
}

func (m *member) takeSpare() (spare func() (provider.Provider, error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.spares) > 0 {
		spare, m.spares = m.spares[0], m.spares[1:]
	}
	return spare
}

func (m *member) start(ctx context.Context) (provider.Provider, error) {
	factory, err := m.factory()
	if err != nil {
		return nil, err
	}
	process, err := factory.Start(ctx)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.started = append(m.started, process)
	return process, nil
}

// Stop asks every process to end its calls in flight. It does not wait for them.
func (p *Pool) Stop(ctx context.Context) {
	p.mu.Lock()
	members := slices.Collect(maps.Values(p.members))
	p.mu.Unlock()
	for _, m := range members {
		m.mu.Lock()
		for _, process := range m.started {
			go process.Stop(ctx)
		}
		m.mu.Unlock()
	}
}

// Close ends every process. The pool starts new ones if it is used again.
func (p *Pool) Close() {
	p.mu.Lock()
	members := p.members
	p.members = map[addr.Provider]*member{}
	p.mu.Unlock()
	var closing sync.WaitGroup
	for _, m := range members {
		m.starting.Lock() // this waits for a start that is under way
		m.firstErr = context.Canceled
		m.starting.Unlock()
		for spare := m.takeSpare(); spare != nil; spare = m.takeSpare() {
			_, _ = spare() // so that it is among those that have started
		}
		m.mu.Lock()
		for _, process := range m.started {
			closing.Go(process.Close)
		}
		if m.opened != nil {
			closing.Go(m.opened.Close)
		}
		m.mu.Unlock()
	}
	closing.Wait()
}
