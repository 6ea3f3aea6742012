// Preloaded into servers that cannot be told where to listen: "every address" becomes loopback.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netinet/in.h>

int bind(int fd, const struct sockaddr *address, socklen_t size) {
	int (*real)(int, const struct sockaddr *, socklen_t) = dlsym(RTLD_NEXT, "bind");
	if (address->sa_family != AF_INET) return real(fd, address, size);
	struct sockaddr_in local = *(const struct sockaddr_in *)address;
	if (local.sin_addr.s_addr == htonl(INADDR_ANY)) local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	return real(fd, (const struct sockaddr *)&local, sizeof local);
}
