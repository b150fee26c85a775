# Behind `runRuby`: reads {code, input, file} from stdin, and writes the code's value to the file
# named by the first argument, leaving stdout to the code.
require_relative "prelude"
require "sidekiq/api"

# Constants, because the code shares this file's local variables.
RESULT_FILE = ARGV.shift
REQUEST = JSON.parse($stdin.read, max_nesting: false)

require REQUEST["file"] if REQUEST["file"]
TOPLEVEL_BINDING.local_variable_set(:input, REQUEST["input"])
value = TOPLEVEL_BINDING.eval(REQUEST["code"], "(snippet)")
File.write(RESULT_FILE, JSON.generate(value, max_nesting: false))
