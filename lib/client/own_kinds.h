/* The tasks that the client's own calls are made of. */
#ifndef GDRT_CLIENT_OWN_KINDS_H
#define GDRT_CLIENT_OWN_KINDS_H

#include "client/kinds.h"

#define KIND_CONCAT "gdrt.concat" /* its inputs, end to end in host memory */
#define KIND_UNITE "gdrt.unite"   /* the same, but a lone part is not copied */
#define KIND_KEEP "gdrt.keep"     /* its input, which then belongs to the worker */

enum { CLIENT_KIND_COUNT = 4 };
extern const kind_t client_kinds[CLIENT_KIND_COUNT];

#endif
