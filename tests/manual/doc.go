// Package manual checks the README and the other pages: their Go code compiles,
// their whole programs print what they say, their recipes work on each engine,
// and their links lead somewhere.
//
// A test runs a fragment of a page by holding a copy of it, between comments
// such as those in recipes_test.go. The copy must agree with the page.
package manual
