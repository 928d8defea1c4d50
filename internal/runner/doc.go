// Package runner gives the library's statements a connection and a time limit, and explains
// their errors. It knows nothing of what they do.
//
// A step is a function that sends statements on behalf of one row, and [Runner.Connect] runs it
// in one of two places:
//
//   - The claim pool is the library's own connections, apart from any transaction of the app.
//     There a step is tried again after a lock conflict or a lost connection. Neither the rows
//     that are locked nor those of one sequence get the whole pool, so that the others go on.
//   - On the app's connection, which [Runner.On] names, a step is never tried again, since
//     the app's transaction may be gone.
//
// The error of a step names the row and the remedy.
package runner
