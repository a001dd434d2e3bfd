// The first program must compile unchanged as C++.
#include "../../../docs/examples/square.c"
