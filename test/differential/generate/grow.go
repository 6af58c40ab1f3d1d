package generate

import "slices"

const maxModuleDepth = 2

func (g *generator) growRoot() {
	g.variables = variables{text: g.word(), secret: g.word(), size: g.between(0, 2)}
	g.root = &module{dir: "."}
	g.fill(g.root, g.between(3, 6))
}

func (g *generator) fill(m *module, blocks int) {
	for i := range blocks {
		g.addBlock(m, i)
	}
	for range g.between(1, 2) {
		g.addOutput(m)
	}
}

func (g *generator) addOutput(m *module) {
	m.outputs = append(m.outputs, &output{name: g.name("o"), value: g.value(m.blocks), sensitive: g.chance(12)})
}

func (g *generator) addBlock(m *module, position int) {
	b := &block{kind: resource}
	switch roll := g.between(1, 100); {
	case roll <= 22-8*m.depth() && m.depth() < maxModuleDepth:
		b.kind = call
	case roll > 93:
		b.kind = local
	case roll > 86:
		b.kind = dataSource
	}
	b.name = g.name([...]string{resource: "r", dataSource: "d", local: "l", call: "m"}[b.kind])
	m.insert(b, position)
	b.input = g.value(b.earlier())
	if b.kind == local {
		return
	}
	b.expansion = g.expansion(b)
	b.dependsOn = g.dependsOn(b)
	switch b.kind {
	case resource:
		g.fillResource(b)
	case call:
		b.secret = g.text(b.earlier(), 0)
		b.size = g.between(-1, 2)
		b.child = &module{dir: b.name, caller: b}
		g.fill(b.child, g.between(1, 3))
	}
}

func (g *generator) fillResource(b *block) {
	if g.chance(45) {
		b.triggers = g.value(b.earlier())
	}
	b.lifecycle = g.lifecycle(b)
	if g.chance(12) {
		b.importID = g.name("imported")
	}
}

func (g *generator) lifecycle(b *block) lifecycle {
	l := lifecycle{preventDestroy: g.chance(2), postcondition: g.chance(6)}
	if g.chance(28) {
		l.createBeforeDestroy = oneOf(g, "true", "true", "true", "true", "false")
	}
	if g.chance(18) {
		l.ignoreChanges = oneOf(g, "all", "[input]", "[triggers_replace]", "[input, triggers_replace]", `[input["a"]]`,
			"[input[0]]")
	}
	if g.chance(22) {
		trigger := g.reference(only(b.earlier(), resource))
		l.replaceTriggeredBy = &trigger
	}
	if g.chance(6) {
		l.precondition = g.text(b.earlier(), 0)
	}
	return l
}

func (g *generator) dependsOn(b *block) []*block {
	if !g.chance(20) {
		return nil
	}
	return []*block{oneOf(g, only(b.earlier(), resource, dataSource, call)...)}
}

func (g *generator) expansion(b *block) expansion {
	if g.chance(50) {
		return expansion{repetition: single}
	}
	return expansion{
		repetition: oneOf(g, countOfNumber, countOfNumber, countOfVariable, countOfBlock, eachOfSet, eachOfMap, eachOfBlock),
		size:       g.size(),
		keys:       g.keys(),
		element:    g.text(b.earlier(), 0),
		over:       oneOf(g, only(b.earlier(), resource, call)...),
	}
}

func (g *generator) size() int { return oneOf(g, 0, 1, 1, 1, 2, 2, 2, 3) }

func (g *generator) keys() []string {
	keys := []string{"a", "b", "0", "c.d"}
	g.random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	return slices.Sorted(slices.Values(keys[:g.size()]))
}

func (g *generator) word() string { return oneOf(g, "ash", "beech", "cedar", "elm", "fir", "") }

func (g *generator) reference(targets []*block) reference {
	return reference{target: oneOf(g, targets...), instance: g.random.IntN(60), selector: g.random.IntN(840)}
}

func (g *generator) value(targets []*block) value {
	return value{
		shape: oneOf(g, absent, stringShape, stringShape, stringShape, stringShape, objectShape, objectShape, mapShape,
			tupleShape, listShape, nestedShape, setShape, numberShape, borrowedShape, borrowedShape, borrowedShape),
		parts:     [2]*text{g.text(targets, 1), g.text(targets, 0)},
		reference: g.reference(targets),
	}
}

// text returns an expression with at most so many levels of operators.
func (g *generator) text(targets []*block, levels int) *text {
	t := &text{word: g.word(), reference: g.reference(targets), sensitive: g.chance(6)}
	if levels > 0 && g.chance(25) {
		t.form = oneOf(g, template, conditional, formatted)
		t.operands = []*text{g.text(targets, levels-1), g.text(targets, levels-1)}
		return t
	}
	t.form = attribute
	if len(targets) == 0 || g.chance(50) {
		t.form = oneOf(g, literal, literal, textVariable, textVariable, secretVariable, ownIndex, ownElement)
	}
	return t
}
