package seqrow

// RunsOf cuts names, which are in byte order, into runs that are in that order under
// every collation too. A server that locks along its index can take a run at once.
func RunsOf(names []string) (runs [][]string) {
	start := 0
	for i := 1; i <= len(names); i++ {
		if i == len(names) || !alwaysPrecedes(names[i-1], names[i]) {
			runs = append(runs, names[start:i])
			start = i
		}
	}
	return runs
}

// alwaysPrecedes reports whether every collation puts a before b. They agree that the end
// of a name comes first, then the digits, then the letters. They disagree on punctuation,
// and those of languages also on letters.
func alwaysPrecedes(a, b string) bool {
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	if i == len(b) || !isDigit(b[i]) && !isLetter(b[i]) {
		return false
	}
	return i == len(a) || isDigit(a[i]) && a[i] < b[i]
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b && b <= 'z' }
