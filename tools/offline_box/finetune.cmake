
# Appended to llama-cpp-python's CMakeLists.txt: the same build also gives llama-finetune, as a script of the wheel.
add_executable(llama-finetune vendor/llama.cpp/examples/training/finetune.cpp)
target_link_libraries(llama-finetune PRIVATE llama-common llama)
# The linker may not see the driver's library, which is there at run time.
target_link_options(llama-finetune PRIVATE "LINKER:--allow-shlib-undefined")
set_target_properties(llama-finetune PROPERTIES
    BUILD_WITH_INSTALL_RPATH TRUE
    INSTALL_RPATH "$ORIGIN/../lib/python3.12/site-packages/llama_cpp/lib")
install(TARGETS llama-finetune RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
llama_cpp_python_install_target(llama-common)
# These only read files and build graphs, which for a tiny model takes far less time than optimizing them.
target_compile_options(llama PRIVATE -O0)
target_compile_options(llama-common PRIVATE -O0)
