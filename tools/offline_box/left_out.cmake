
# Appended to the CUDA back end's CMakeLists.txt: a call into a source file that was left out aborts.
set(left_out ${CMAKE_CURRENT_BINARY_DIR}/left_out)
file(WRITE ${left_out}.c [[
#include <stdio.h>
#include <stdlib.h>
void left_out(void) { fputs("this kernel was left out of the build\n", stderr); abort(); }
]])
file(WRITE ${left_out}.sh [[
find . -name '*.o' | xargs nm -u | awk '$2 ~ /^_Z[0-9]/ { print "PROVIDE(" $2 " = left_out);" }' > left_out.ld
]])
target_sources(ggml-cuda PRIVATE ${left_out}.c)
add_custom_command(TARGET ggml-cuda PRE_LINK COMMAND sh ${left_out}.sh)
target_link_options(ggml-cuda PRIVATE ${left_out}.ld LINKER:--no-undefined)
