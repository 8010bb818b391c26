/* Runs a model of one input, and prints the hash of its first output.
 *   cc golden.c $(pkg-config --cflags --libs assay) -o golden && ./golden model.onnx input.npy */

#include <assay/c_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: golden MODEL INPUT\n");
    return 2;
  }
  assay_executor* executor = NULL;
  assay_tensor* input = NULL;
  assay_tensor* output = NULL;
  char hash[65];
  int failed = assay_executor_load(argv[1], 0, &executor) || assay_tensor_read(argv[2], &input);
  if (!failed) {
    const char* input_name = assay_executor_input_name(executor, 0);
    const char* output_name = assay_executor_output_name(executor, 0);
    const assay_tensor* inputs[] = {input};
    failed = assay_executor_run(executor, &input_name, inputs, 1, &output_name, &output, 1) ||
             assay_tensor_sha256(output, hash);
  }
  fprintf(failed ? stderr : stdout, "%s\n", failed ? assay_last_error() : hash);
  assay_tensor_free(output);
  assay_tensor_free(input);
  assay_executor_free(executor);
  return failed ? 2 : 0;
}
