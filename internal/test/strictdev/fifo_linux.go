package strictdev

// A fifo is a queue that allocates only to grow.
type fifo[T any] struct {
	items       []T
	first, size int
}

func (q *fifo[T]) at(i int) *T { return &q.items[(q.first+i)%len(q.items)] }

func (q *fifo[T]) push(v T) {
	if q.size == len(q.items) {
		grown := make([]T, max(2*q.size, 32))
		for i := range q.size {
			grown[i] = *q.at(i)
		}
		q.items, q.first = grown, 0
	}
	q.size++
	*q.at(q.size - 1) = v
}

// drop removes the items for which unwanted is true.
func (q *fifo[T]) drop(unwanted func(T) bool) {
	for range q.size {
		if v := q.pop(); !unwanted(v) {
			q.push(v)
		}
	}
}

func (q *fifo[T]) pop() T {
	var zero T
	v := *q.at(0)
	*q.at(0) = zero
	q.first, q.size = (q.first+1)%len(q.items), q.size-1
	return v
}
