package rdma

import "strconv"

func (s Status) String() string {
	switch s {
	case Success:
		return "success"
	case LengthError:
		return "a message was too long for its buffer"
	case Flushed:
		return "the queue pair was shut down"
	case RetryExceeded:
		return "the peer's device stopped answering"
	case NotReady:
		return "the peer had no buffer ready"
	}
	return "completion status " + strconv.Itoa(int(s))
}
