# Sidekiq's own command, logging JSON for the demo to read.
$stdout.sync = true
require "sidekiq/cli"

# Sidekiq 6.4 uses calls that the redis gem warns about.
Redis.silence_deprecations = true if defined?(Redis) && Redis.respond_to?(:silence_deprecations=)

cli = Sidekiq::CLI.instance
cli.parse
Sidekiq.configure_server do |config|
  config.logger.formatter = Sidekiq::Logger::Formatters::JSON.new
  config.on(:startup) { config.logger.info("ready") }
end
cli.run
