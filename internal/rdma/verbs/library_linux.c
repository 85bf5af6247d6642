//go:build cgo

#include <dlfcn.h>
#include <stdio.h>

#include "library.h"

#define DEFINE(result, name, parameters, arguments) \
	static result (*loaded_##name) parameters; \
	result l5_##name parameters { return loaded_##name arguments; }
L5_VERBS_FUNCTIONS(DEFINE)
L5_CM_FUNCTIONS(DEFINE)

// The message belongs to the thread, so it is copied before Go can change threads.
static int explain(char *why, size_t size) {
	const char *message = dlerror();
	snprintf(why, size, "%s", message ? message : "a symbol is null");
	return -1;
}

// dlsym gives a symbol's default version, as the linker would. That matters:
// libibverbs also has a version 1.0 of most, with other layouts.
#define FIND(result, name, parameters, arguments) \
	if (!(loaded_##name = (result (*) parameters)dlsym(library, #name))) \
		return explain(why, size);

int l5_load_verbs(const char *file, char *why, size_t size) {
	void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return explain(why, size);
	L5_VERBS_FUNCTIONS(FIND)
	return 0;
}

int l5_load_cm(const char *file, char *why, size_t size) {
	void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return explain(why, size);
	L5_CM_FUNCTIONS(FIND)
	return 0;
}
