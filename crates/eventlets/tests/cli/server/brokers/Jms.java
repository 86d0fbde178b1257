import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;

/** A JMS client over OpenWire. It answers each line of JSON, whose `do` names a step, with one. */
public class Jms {
    static final ObjectMapper JSON = new ObjectMapper();
    static Session session;
    static MessageConsumer consumer;

    public static void main(String[] arguments) throws Exception {
        // The connection's threads would keep it alive.
        Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        var connection = new ActiveMQConnectionFactory(arguments[0]).createConnection();
        connection.start();
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.write(JSON.writeValueAsBytes(step(JSON.readValue(line, Map.class))));
            System.out.println();
        }
        connection.close();
    }

    static Object step(Map<?, ?> step) throws Exception {
        if (step.get("do").equals("receive")) return describe(consumer.receive(60_000));
        var place = ActiveMQDestination.createDestination((String) step.get("at"), ActiveMQDestination.QUEUE_TYPE);
        if (step.get("do").equals("listen")) {
            consumer = session.createConsumer(place, (String) step.get("selector"));
            return null;
        }
        var message = message((String) step.get("do"), step.get("body"));
        for (var property : ((Map<?, ?>) step.get("properties")).entrySet()) {
            message.setObjectProperty((String) property.getKey(), typed(property.getValue()));
        }
        session.createProducer(place).send(message);
        return null;
    }

    /** JSON lacks some of Java's types, so `{"short": 3}` names one. */
    static Object typed(Object value) {
        if (value instanceof java.math.BigInteger) return ((Number) value).longValue();
        if (!(value instanceof Map)) return value;
        var named = ((Map<?, ?>) value).entrySet().iterator().next();
        var text = named.getValue().toString();
        switch ((String) named.getKey()) {
            case "byte": return Byte.valueOf(text);
            case "short": return Short.valueOf(text);
            case "float": return Float.valueOf(text);
            case "char": return text.charAt(0);
            default: throw new IllegalArgumentException(value.toString());
        }
    }

    static Message message(String kind, Object body) throws JMSException {
        switch (kind) {
            case "text": return session.createTextMessage((String) body);
            case "object": return session.createObjectMessage((String) body);
            case "bytes":
                var bytes = session.createBytesMessage();
                bytes.writeBytes(JSON.convertValue(body, byte[].class));
                return bytes;
            case "map":
                var map = session.createMapMessage();
                for (var entry : ((Map<?, ?>) body).entrySet()) {
                    map.setObject((String) entry.getKey(), typed(entry.getValue()));
                }
                return map;
            case "stream":
                var stream = session.createStreamMessage();
                stream.writeObject(body);
                return stream;
            default: return session.createMessage();
        }
    }

    static Object describe(Message message) throws JMSException {
        var properties = new TreeMap<String, Object>();
        for (var names = message.getPropertyNames(); names.hasMoreElements(); ) {
            var name = (String) names.nextElement();
            // The broker adds these.
            if (!name.startsWith("JMS") && !name.startsWith("ActiveMQ")) {
                properties.put(name, message.getObjectProperty(name));
            }
        }
        var isText = message instanceof TextMessage;
        var bytes = new byte[isText ? 0 : (int) ((BytesMessage) message).getBodyLength()];
        if (!isText) ((BytesMessage) message).readBytes(bytes);
        return Map.of(
                "kind", isText ? "text" : "bytes",
                "body", isText ? ((TextMessage) message).getText() : new String(bytes, StandardCharsets.UTF_8),
                "at", message.getJMSDestination().toString(),
                "persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT,
                "properties", properties);
    }
}
