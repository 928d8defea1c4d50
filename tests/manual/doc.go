// Package manual checks the README and the other pages: their Go code compiles,
// their whole programs print what they say, and their links lead somewhere.
package manual
