// Package libraries shows other people's code running on l5net. Each example
// marks the lines that change, and each test checks the transport at both ends.
package libraries
