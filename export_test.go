package seqplugin

// Sweep does at once what the registry's timer does every sweepInterval.
func (a *Allocator) Sweep() { a.sequences.sweep() }
