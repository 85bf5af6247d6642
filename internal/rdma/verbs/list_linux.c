//go:build cgo

// Until April 2024, librdmacm sorted devices by the difference of their
// addresses, cut to an int. With devices in two threads' malloc arenas it can
// lose one that works, and deadlock once it has none. libibverbs allocates a
// device when it first lists it, so one thread does all our listing. It is no
// goroutine, since none may outlive the last Close.

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>

#include "library.h"

static bool started;
static sem_t asked, answered;
static struct l5_ibv_device **list;
static int listed, error;

static void await(sem_t *s) {
	while (sem_wait(s) != 0) {
	}
}

static void *serve(void *unused) {
	for (;;) {
		await(&asked);
		errno = 0;
		list = l5_ibv_get_device_list(&listed);
		error = errno;
		sem_post(&answered);
	}
	return unused;
}

static int start(void) {
	sigset_t all, old;
	pthread_t thread;
	sem_init(&asked, 0, 0);
	sem_init(&answered, 0, 0);
	sigfillset(&all); // the Go runtime's handlers must not run there
	pthread_sigmask(SIG_SETMASK, &all, &old);
	int failure = pthread_create(&thread, NULL, serve, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	started = failure == 0;
	return failure;
}

struct l5_ibv_device **l5_list_devices(int *count) {
	if (!started && (errno = start()) != 0)
		return NULL;
	sem_post(&asked);
	await(&answered);
	*count = listed;
	errno = error;
	return list;
}
