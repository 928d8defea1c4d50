// Package bench measures seqplugin and its peers. It is a module of its own, so
// that the peers stay out of users' builds. run.sh runs it.
package bench
