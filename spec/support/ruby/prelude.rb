# Loads Sidekiq the same way for every script here, whatever its version and the locale.
Encoding.default_external = Encoding::UTF_8
$stdout.sync = true

require "json"
require "sidekiq"

# Sidekiq 6.4 uses calls that the redis gem warns about on every push.
Redis.silence_deprecations = true if defined?(Redis) && Redis.respond_to?(:silence_deprecations=)
